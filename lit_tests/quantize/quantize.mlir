// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --quantize | filecheck %s

// CHECK-LABEL: @int8_activations_and_a_scale_for_each_channel
// CHECK-SAME: (%arg0: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32>
// CHECK-DAG:  %[[X:.*]] = "npu.cast"(%arg0) {{.*}} -> tensor<1x4x4x2x!quant.uniform<i8:f32,
// CHECK-DAG:  %[[W:.*]] = "npu.const"{{.*}} -> tensor<2x1x1x2x!quant.uniform<i8:f32:0,
// CHECK:      %[[Y:.*]] = "npu.conv"(%[[X]], %[[W]], {{.*}} -> tensor<1x4x4x2x!quant.uniform<i8:f32,
// CHECK:      "npu.cast"(%[[Y]]) {{.*}} -> tensor<1x4x4x2xf32>
!x = tensor<1x4x4x2xf32>
!w = tensor<2x1x1x2xf32>
func.func @int8_activations_and_a_scale_for_each_channel(%x: !x) -> !x {
  %w = "npu.const"() {value = dense<[[[[1.0, 0.5]]], [[[-0.2, 0.3]]]]> : !w} : () -> !w
  %b = "npu.const"() {value = dense<0.1> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (!x, !w, tensor<2xf32>) -> !x
  return %y : !x
}

// -----

// CHECK-LABEL: @moving_data_keeps_the_type
// CHECK: "npu.pad"{{.*}} : (tensor<8x[[Q:!quant.uniform<[^>]*>]]>) -> tensor<10x[[Q]]>
func.func @moving_data_keeps_the_type(%x: tensor<8xf32>) -> tensor<10xf32> {
  %y = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 5.0} : (tensor<8xf32>) -> tensor<10xf32>
  return %y : tensor<10xf32>
}

// -----

// CHECK-LABEL: @integers_stay_as_they_are
// CHECK-NOT: quant.uniform
// CHECK:     return
func.func @integers_stay_as_they_are(%x: tensor<8xi32>) -> tensor<8xi32> {
  %y = "npu.add"(%x, %x) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}

// -----

// CHECK-LABEL: @infinity
// CHECK: "npu.add"{{.*}} -> tensor<8xf32>
func.func @infinity(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c = "npu.const"() {value = dense<0x7F800000> : tensor<1xf32>} : () -> tensor<1xf32>
  // expected-remark @below {{stays on the CPU: it meets infinity or NaN}}
  %y = "npu.add"(%x, %c) : (tensor<8xf32>, tensor<1xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
