// RUN: torch-ethos-opt %s --target ethos-u55-128 --slice-early | filecheck %s

!x = tensor<3x7xf32>
!y = tensor<3x2xf32>

// CHECK-LABEL: @only_what_is_read_is_computed
// CHECK-COUNT-2: "npu.slice"(%arg
// CHECK-NEXT: "npu.add"{{.*}} -> tensor<3x2xf32>
func.func @only_what_is_read_is_computed(%a: !x, %b: !x) -> !y {
  %0 = "npu.add"(%a, %b) : (!x, !x) -> !x
  %y = "npu.slice"(%0) {axis = 1, start = 1, stop = 3} : (!x) -> !y
  return %y : !y
}

// CHECK-LABEL: @a_softmax_needs_its_whole_axis
// CHECK-NEXT: "npu.softmax"(%arg0)
// CHECK-NEXT: "npu.slice"
func.func @a_softmax_needs_its_whole_axis(%a: !x) -> !y {
  %0 = "npu.softmax"(%a) {axis = 1} : (!x) -> !x
  %y = "npu.slice"(%0) {axis = 1, start = 1, stop = 3} : (!x) -> !y
  return %y : !y
}
