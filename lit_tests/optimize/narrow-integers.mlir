// RUN: torch-ethos-opt %s --split-input-file --narrow-integers | filecheck %s

// The result keeps the model's type.
// CHECK-LABEL: @an_argmax_is_proven_to_fit
// CHECK: %[[AT:.*]] = "npu.argmax"
// CHECK: %[[ROW:.*]] = "npu.int_div"(%[[AT]], %{{.*}}) {kind = "floor"} : {{.*}} -> tensor<1xi32>
// CHECK: %[[WIDE:.*]] = "npu.cast"(%[[ROW]]) : (tensor<1xi32>) -> tensor<1xi64>
// CHECK: return %[[WIDE]]
!l = tensor<1xi64>
func.func @an_argmax_is_proven_to_fit(%x: tensor<64xf32>) -> !l {
  %at = "npu.argmax"(%x) {axis = 0} : (tensor<64xf32>) -> tensor<1xi32>
  %wide = "npu.cast"(%at) : (tensor<1xi32>) -> !l
  %c = "npu.const"() {value = dense<8> : !l} : () -> !l
  %y = "npu.int_div"(%wide, %c) {kind = "floor"} : (!l, !l) -> !l
  return %y : !l
}

// -----

// CHECK-LABEL: @a_product_of_int32_may_not_fit
// CHECK: "npu.mul"{{.*}}cpu = "its int64 values are not proven{{.*}} -> tensor<4xi64>
!l = tensor<4xi64>
func.func @a_product_of_int32_may_not_fit(%x: tensor<4xi32>) -> !l {
  %wide = "npu.cast"(%x) : (tensor<4xi32>) -> !l
  %y = "npu.mul"(%wide, %wide) : (!l, !l) -> !l
  return %y : !l
}

// -----

// CHECK-LABEL: @only_the_low_bits_are_wanted
// CHECK-NEXT: %[[Y:.*]] = "npu.mul"(%arg0, %arg0) : {{.*}} -> tensor<4xi32>
// CHECK-NEXT: return %[[Y]]
!l = tensor<4xi64>
func.func @only_the_low_bits_are_wanted(%x: tensor<4xi32>) -> tensor<4xi32> {
  %wide = "npu.cast"(%x) : (tensor<4xi32>) -> !l
  %square = "npu.mul"(%wide, %wide) : (!l, !l) -> !l
  %y = "npu.cast"(%square) : (!l) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

// CHECK-LABEL: @a_cast_that_wraps_stays
// CHECK-NEXT: "npu.cast"(%arg0) : (tensor<4xi32>) -> tensor<4xi8>
// CHECK-NEXT: "npu.cast"
func.func @a_cast_that_wraps_stays(%x: tensor<4xi32>) -> tensor<4xi32> {
  %narrow = "npu.cast"(%x) : (tensor<4xi32>) -> tensor<4xi8>
  %y = "npu.cast"(%narrow) : (tensor<4xi8>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
