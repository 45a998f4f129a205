// RUN: torch-ethos-opt %s --split-input-file --fold-affine | filecheck %s

// CHECK-LABEL: @batch_norm_after_a_convolution
// CHECK-DAG:  %[[W:.*]] = "npu.const"{{.*}}[2.000000e+00, 2.000000e+00]{{.*}}[3.000000e+00, 3.000000e+00]
// CHECK-DAG:  %[[B:.*]] = "npu.const"{{.*}}dense<[4.000000e+00, 6.000000e+00]>
// CHECK:      %[[Y:.*]] = "npu.conv"(%arg0, %[[W]], %[[B]])
// CHECK-NEXT: return %[[Y]]
!x = tensor<1x4x4x2xf32>
!c = tensor<1x1x1x2xf32>
func.func @batch_norm_after_a_convolution(%x: !x) -> !x {
  %w = "npu.const"() {value = dense<1.0> : tensor<2x1x1x2xf32>} : () -> tensor<2x1x1x2xf32>
  %b = "npu.const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %c = "npu.const"() {value = dense<[[[[2.0, 3.0]]]]> : !c} : () -> !c
  %0 = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (!x, tensor<2x1x1x2xf32>, tensor<2xf32>) -> !x
  %1 = "npu.mul"(%0, %c) : (!x, !c) -> !x
  %y = "npu.add"(%1, %c) : (!x, !c) -> !x
  return %y : !x
}

// -----

// Folding would shift the padding too.
// CHECK-LABEL: @a_shift_before_padding_stays
// CHECK: %[[SHIFTED:.*]] = "npu.add"(%arg0,
// CHECK: "npu.conv"(%[[SHIFTED]],
!x = tensor<1x4x4x2xf32>
!c = tensor<1x1x1x1xf32>
func.func @a_shift_before_padding_stays(%x: !x) -> !x {
  %w = "npu.const"() {value = dense<1.0> : tensor<2x3x3x2xf32>} : () -> tensor<2x3x3x2xf32>
  %b = "npu.const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %c = "npu.const"() {value = dense<2.0> : !c} : () -> !c
  %0 = "npu.add"(%x, %c) : (!x, !c) -> !x
  %y = "npu.conv"(%0, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>, dilation = array<i64: 1, 1>,
    groups = 1} : (!x, tensor<2x3x3x2xf32>, tensor<2xf32>) -> !x
  return %y : !x
}
