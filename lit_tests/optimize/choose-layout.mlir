// RUN: torch-ethos-opt %s --split-input-file --choose-layout | filecheck %s

// CHECK-LABEL: @a_residual_block_stays_nhwc
// CHECK-NOT: npu.transpose
// CHECK:     "npu.add"{{.*}} -> tensor<1x4x5x3xf32>
// CHECK-NOT: npu.transpose
// CHECK:     "npux.concat"{{.*}}axis = 3
// CHECK-NOT: npu.transpose
// CHECK:     return
!nhwc = tensor<1x4x5x3xf32>
!nchw = tensor<1x3x4x5xf32>
func.func @a_residual_block_stays_nhwc(%a: !nhwc, %b: !nhwc) -> tensor<1x4x5x6xf32> {
  %0 = "npu.transpose"(%a) {order = array<i64: 0, 3, 1, 2>} : (!nhwc) -> !nchw
  %1 = "npu.transpose"(%b) {order = array<i64: 0, 3, 1, 2>} : (!nhwc) -> !nchw
  %2 = "npu.add"(%0, %1) : (!nchw, !nchw) -> !nchw
  %3 = "npux.concat"(%2, %0) {axis = 1} : (!nchw, !nchw) -> tensor<1x6x4x5xf32>
  %y = "npu.transpose"(%3) {order = array<i64: 0, 2, 3, 1>} : (tensor<1x6x4x5xf32>) -> tensor<1x4x5x6xf32>
  return %y : tensor<1x4x5x6xf32>
}

// -----

// CHECK-LABEL: @a_pool_takes_padding_by_minus_infinity
// CHECK-NEXT: "npu.max_pool"(%arg0) {{.*}}padding = array<i64: 1, 0, 0, 1>
func.func @a_pool_takes_padding_by_minus_infinity(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  %p = "npu.pad"(%x) {before = array<i64: 0, 1, 0, 0>, after = array<i64: 0, 0, 1, 0>, value = 0xFFF0000000000000 : f64}
    : (tensor<1x4x4x3xf32>) -> tensor<1x5x5x3xf32>
  %y = "npu.max_pool"(%p) {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>}
    : (tensor<1x5x5x3xf32>) -> tensor<1x4x4x3xf32>
  return %y : tensor<1x4x4x3xf32>
}

// -----

// CHECK-LABEL: @a_pool_cannot_take_padding_by_zero
// CHECK-NEXT: %[[PAD:.*]] = "npu.pad"(%arg0)
// CHECK-NEXT: "npu.max_pool"(%[[PAD]]) {{.*}}padding = array<i64: 0, 0, 0, 0>
func.func @a_pool_cannot_take_padding_by_zero(%x: tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32> {
  %p = "npu.pad"(%x) {before = array<i64: 0, 1, 0, 0>, after = array<i64: 0, 0, 1, 0>, value = 0.0}
    : (tensor<1x4x4x3xf32>) -> tensor<1x5x5x3xf32>
  %y = "npu.max_pool"(%p) {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>}
    : (tensor<1x5x5x3xf32>) -> tensor<1x4x4x3xf32>
  return %y : tensor<1x4x4x3xf32>
}
