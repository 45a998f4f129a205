// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --lower-to-tosa | filecheck %s

// TOSA wants the last window to end on the last row, so the padding after is dropped.
// CHECK-LABEL: @conv
// CHECK: %[[SUM:.*]] = tosa.conv2d {{.*}}pad = array<i64: 1, 0, 1, 0>{{.*}} -> tensor<1x2x2x2xi32>
// CHECK: tosa.rescale %[[SUM]], {{.*}}per_channel = true{{.*}} -> tensor<1x2x2x2xi8>
!q = !quant.uniform<i8:f32, 0.5:-7>
!w = tensor<2x3x3x3x!quant.uniform<i8:f32:0, {0.1, 0.2}>>
func.func @conv(%x: tensor<1x4x4x3x!q>) -> tensor<1x2x2x2x!q> {
  %w = "npu.const"() {value = dense<1> : tensor<2x3x3x3xi8>} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 2, 2>, padding = array<i64: 1, 1, 1, 1>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x4x4x3x!q>, !w, tensor<2xf32>) -> tensor<1x2x2x2x!q>
  return %y : tensor<1x2x2x2x!q>
}

// -----

// CHECK-LABEL: @depthwise_int16
// CHECK: %[[SUM:.*]] = tosa.depthwise_conv2d {{.*}}tensor<3x3x2x1xi8>{{.*}} -> tensor<1x2x2x2xi48>
// CHECK: tosa.rescale %[[SUM]], {{.*}} -> tensor<1x2x2x2xi16>
!q = !quant.uniform<i16:f32, 0.5>
!w = tensor<2x3x3x1x!quant.uniform<i8:f32:0, {0.1, 0.2}>>
func.func @depthwise_int16(%x: tensor<1x4x4x2x!q>) -> tensor<1x2x2x2x!q> {
  %w = "npu.const"() {value = dense<1> : tensor<2x3x3x1xi8>} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 2} : (tensor<1x4x4x2x!q>, !w, tensor<2xf32>) -> tensor<1x2x2x2x!q>
  return %y : tensor<1x2x2x2x!q>
}

// -----

// CHECK-LABEL: @relu6
// CHECK: tosa.clamp {{.*}}max_val = 5 : i8, min_val = -7 : i8
!q = tensor<8x!quant.uniform<i8:f32, 0.5:-7>>
func.func @relu6(%x: !q) -> !q {
  %y = "npu.clamp"(%x) {low = 0.0, high = 6.0} : (!q) -> !q
  return %y : !q
}

// -----

// CHECK-LABEL: @map
// CHECK: tosa.table {{.*}} : (tensor<8xi8>, tensor<256xi8>) -> tensor<8xi8>
!q = tensor<8x!quant.uniform<i8:f32, 0.5>>
func.func @map(%x: !q) -> !q {
  %y = "npu.map"(%x) ({
  ^bb0(%e: tensor<f32>):
    %0 = "npu.mul"(%e, %e) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "npu.yield"(%0) : (tensor<f32>) -> ()
  }) : (!q) -> !q
  return %y : !q
}

// -----

// CHECK-LABEL: @moving_data
// CHECK: %[[PART:.*]] = tosa.slice
// CHECK: %[[BOTH:.*]] = tosa.concat %[[PART]], %{{.*}} {axis = 1 : i32}
// CHECK: %[[TURNED:.*]] = tosa.transpose %[[BOTH]]
// CHECK: tosa.reshape %[[TURNED]], {{.*}} -> tensor<12xi8>
!q = !quant.uniform<i8:f32, 0.5>
func.func @moving_data(%x: tensor<2x4x!q>) -> tensor<12x!q> {
  %0 = "npu.slice"(%x) {axis = 1, start = 1, stop = 3} : (tensor<2x4x!q>) -> tensor<2x2x!q>
  %1 = "npux.concat"(%0, %x) {axis = 1} : (tensor<2x2x!q>, tensor<2x4x!q>) -> tensor<2x6x!q>
  %2 = "npu.transpose"(%1) {order = array<i64: 1, 0>} : (tensor<2x6x!q>) -> tensor<6x2x!q>
  %y = "npu.reshape"(%2) : (tensor<6x2x!q>) -> tensor<12x!q>
  return %y : tensor<12x!q>
}

// -----

// Rescales around arithmetic come from insert-rescales alone.
// CHECK-LABEL: @int32_arithmetic
// CHECK-NEXT: %[[Y:.*]] = tosa.maximum %arg0, %arg1
// CHECK-NEXT: return %[[Y]]
func.func @int32_arithmetic(%a: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
  %y = "npu.maximum"(%a, %b) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}

// -----

!q = tensor<1x4x4x!quant.uniform<i16:f32, 0.1>>
func.func @int16_matrices_on_u55(%a: !q, %b: !q) -> !q {
  // expected-remark @below {{stays on the CPU: ethos-u55-128 multiplies int8 matrices only}}
  %y = "npu.matmul"(%a, %b) : (!q, !q) -> !q
  return %y : !q
}

// -----

// CHECK-LABEL: @int16_matrices_on_u85
// CHECK: tosa.matmul {{.*}} -> tensor<1x4x4xi48>
!q = tensor<1x4x4x!quant.uniform<i16:f32, 0.1>>
module attributes {npu.target = "ethos-u85-256"} {
  func.func @int16_matrices_on_u85(%a: !q, %b: !q) -> !q {
    %y = "npu.matmul"(%a, %b) : (!q, !q) -> !q
    return %y : !q
  }
}
