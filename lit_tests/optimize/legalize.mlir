// RUN: torch-ethos-opt %s --split-input-file --legalize | filecheck %s

// CHECK-LABEL: @wide_groups
// CHECK: %[[A:.*]] = "npu.conv"{{.*}}groups = 1
// CHECK: %[[B:.*]] = "npu.conv"{{.*}}groups = 1
// CHECK: "npux.concat"(%[[A]], %[[B]])
!x = tensor<1x4x4x32xf32>
!w = tensor<32x1x1x16xf32>
!b = tensor<32xf32>
!y = tensor<1x4x4x32xf32>
func.func @wide_groups(%x: !x) -> !y {
  %w = "npu.const"() {value = dense<1.0> : !w} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : !b} : () -> !b
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 2} : (!x, !w, !b) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @narrow_groups_join
// CHECK:      %[[Y:.*]] = "npu.conv"(%arg0, {{.*}}groups = 1{{.*}}tensor<8x1x1x8xf32>
// CHECK-NEXT: return %[[Y]]
!x = tensor<1x4x4x8xf32>
!w = tensor<8x1x1x2xf32>
!b = tensor<8xf32>
!y = tensor<1x4x4x8xf32>
func.func @narrow_groups_join(%x: !x) -> !y {
  %w = "npu.const"() {value = dense<1.0> : !w} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : !b} : () -> !b
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 4} : (!x, !w, !b) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_large_stride
// CHECK: "npu.conv"{{.*}}stride = array<i64: 1, 1>{{.*}} -> tensor<1x2x2x8xf32>
!x = tensor<1x16x16x3xf32>
!w = tensor<8x8x8x3xf32>
!b = tensor<8xf32>
!y = tensor<1x2x2x8xf32>
func.func @a_large_stride(%x: !x) -> !y {
  %w = "npu.const"() {value = dense<1.0> : !w} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : !b} : () -> !b
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 8, 8>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (!x, !w, !b) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_tall_kernel
// CHECK: %[[A:.*]] = "npu.conv"{{.*}}tensor<2x40x1x3xf32>
// CHECK: %[[B:.*]] = "npu.conv"{{.*}}tensor<2x40x1x3xf32>
// CHECK: "npu.add"(%[[A]], %[[B]])
!x = tensor<1x90x4x3xf32>
!w = tensor<2x80x1x3xf32>
!b = tensor<2xf32>
!y = tensor<1x11x4x2xf32>
func.func @a_tall_kernel(%x: !x) -> !y {
  %w = "npu.const"() {value = dense<1.0> : !w} : () -> !w
  %b = "npu.const"() {value = dense<1.0> : !b} : () -> !b
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (!x, !w, !b) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_long_sum
// CHECK: "npu.reduce"{{.*}} : (tensor<1x2x50000xf32>)
// CHECK: "npu.{{reduce|conv}}"
func.func @a_long_sum(%x: tensor<1x100000xf32>) -> tensor<1x1xf32> {
  %y = "npu.reduce"(%x) {axis = 1, kind = "sum"} : (tensor<1x100000xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
