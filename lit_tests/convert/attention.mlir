// RUN: torch-ethos-opt %s --split-input-file --convert-to-npu | filecheck %s

// The mask is finite, so that integers can stand for it.
// CHECK-LABEL: @a_causal_mask_is_a_constant
// CHECK:      "npu.matmul"
// CHECK:      %[[MASK:.*]] = "npu.const"() {value = dense<{{.*}}0.000000e+00, -1.000000e+30], [0.000000e+00, 0.000000e+00
// CHECK:      %[[SCORES:.*]] = "npu.add"(%{{.*}}, %[[MASK]])
// CHECK:      %[[SHARES:.*]] = "npu.softmax"(%[[SCORES]]) {axis = 2
// CHECK-NEXT: "npu.matmul"(%[[SHARES]], %arg2)
!x = !torch.vtensor<[3,2,4],f32>
func.func @a_causal_mask_is_a_constant(%q: !x, %k: !x, %v: !x) -> !x {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %0 = torch.constant.float 0.0
  %y = torch.aten.scaled_dot_product_attention %q, %k, %v, %none, %0, %true, %none, %false
    : !x, !x, !x, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !x
  return %y : !x
}

// -----

// CHECK-LABEL: @a_query_that_sees_nothing_gives_zeros
// CHECK: "npu.select"(%arg3,
// CHECK: "npu.softmax"
// CHECK: %[[MEAN:.*]] = "npu.matmul"
// CHECK: "npu.reduce"(%arg3) {axis = 2 : i64, kind = "max"}
// CHECK: "npu.mul"(%[[MEAN]],
!x = !torch.vtensor<[3,2,4],f32>
!mask = !torch.vtensor<[3,2,2],i1>
func.func @a_query_that_sees_nothing_gives_zeros(%q: !x, %k: !x, %v: !x, %mask: !mask) -> !x {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %0 = torch.constant.float 0.0
  %y = torch.aten.scaled_dot_product_attention %q, %k, %v, %mask, %0, %false, %none, %false
    : !x, !x, !x, !mask, !torch.float, !torch.bool, !torch.none, !torch.bool -> !x
  return %y : !x
}
