// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --expand-composites | filecheck %s

// CHECK-LABEL: @softmax_is_int16_inside
// CHECK:     "npu.reduce"(%arg0) {{.*}}"max"
// CHECK:     "npu.sub"{{.*}} -> tensor<2x8x!quant.uniform<i16:
// CHECK:     tosa.table
// CHECK:     "npu.reduce"{{.*}}"sum"{{.*}} -> tensor<2x1x!quant.uniform<i32:
// CHECK:     "npu.mul"{{.*}} -> tensor<2x8x!quant.uniform<i8:
// CHECK-NOT: npu.softmax
!x = tensor<2x8x!quant.uniform<i8:f32, 0.1>>
!y = tensor<2x8x!quant.uniform<i8:f32, 0.00390625:-128>>
func.func @softmax_is_int16_inside(%x: !x) -> !y {
  %y = "npu.softmax"(%x) {axis = 1} : (!x) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @attention_divides_after_the_product
// CHECK: tosa.table
// CHECK: "npu.matmul"({{.*}}, %arg1)
// CHECK: tosa.mul
!q = tensor<1x4x4x!quant.uniform<i8:f32, 0.1>>
func.func @attention_divides_after_the_product(%scores: !q, %values: !q) -> !q {
  %y = "npu.attend"(%scores, %values) : (!q, !q) -> !q
  return %y : !q
}

// -----

// CHECK-LABEL: @layer_norm
// CHECK: "npu.reduce"(%arg0) {{.*}}"mean"
// CHECK: %[[CENTERED:.*]] = "npu.sub"{{.*}} -> tensor<2x8x!quant.uniform<i16:
// CHECK: "npu.mul"(%[[CENTERED]], %[[CENTERED]])
// CHECK: tosa.table
// CHECK: "npu.mul"(%[[CENTERED]], {{.*}} -> tensor<2x8x!quant.uniform<i8:
!q = tensor<2x8x!quant.uniform<i8:f32, 0.1>>
func.func @layer_norm(%x: !q) -> !q {
  %y = "npu.norm"(%x) {axis = 1, epsilon = 1.0e-5, centered = true} : (!q) -> !q
  return %y : !q
}

// -----

!q = tensor<65537x!quant.uniform<i8:f32, 0.1>>
func.func @too_long(%x: !q) -> !q {
  // expected-remark @below {{stays on the CPU: the NPU sums at most 65536 entries}}
  %y = "npu.softmax"(%x) {axis = 0} : (!q) -> !q
  return %y : !q
}
