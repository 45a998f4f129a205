// RUN: torch-ethos-opt %s --split-input-file --partition | filecheck %s

// CHECK-LABEL: @the_cpu_between_two_delegates
// CHECK-NEXT: %[[A:.*]] = "npux.delegate"(%arg0) {callee = "delegate_0"}
// CHECK-NEXT: %[[B:.*]] = "npu.abs"(%[[A]])
// CHECK-NEXT: %[[C:.*]] = "npux.delegate"(%[[B]]) {callee = "delegate_1"}
// CHECK-NEXT: return %[[C]]
// Each delegate has its own copy of a shared constant.
// CHECK:      func.func @delegate_0
// CHECK-NEXT:   tosa.const
// CHECK-NEXT:   tosa.add
// CHECK:      func.func @delegate_1
// CHECK-NEXT:   tosa.const
// CHECK-NEXT:   tosa.sub
!t = tensor<8xi32>
func.func @the_cpu_between_two_delegates(%x: !t) -> !t {
  %c = "tosa.const"() {values = dense<1> : !t} : () -> !t
  %0 = tosa.add %x, %c : (!t, !t) -> !t
  %1 = "npu.abs"(%0) {cpu = "a reason"} : (!t) -> !t
  %y = tosa.sub %1, %c : (!t, !t) -> !t
  return %y : !t
}

// -----

// CHECK-LABEL: @the_cpu_beside_one_delegate
// CHECK-NEXT: "npu.abs"(%arg1)
// CHECK-NEXT: "npux.delegate"{{.*}} : (tensor<8xi32>, tensor<1xi32>) -> tensor<8xi32>
// CHECK-NEXT: return
func.func @the_cpu_beside_one_delegate(%a: tensor<8xi32>, %b: tensor<1xi32>) -> tensor<8xi32> {
  %0 = tosa.abs %a : (tensor<8xi32>) -> tensor<8xi32>
  %1 = "npu.abs"(%b) {cpu = "a reason"} : (tensor<1xi32>) -> tensor<1xi32>
  %y = tosa.add %0, %1 : (tensor<8xi32>, tensor<1xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}
