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

// CHECK-LABEL: @one_head_at_a_time
// CHECK-COUNT-2: "npu.attend"{{.*}} -> tensor<1x5x3xf32>
// CHECK: "npux.concat"
func.func @one_head_at_a_time(%scores: tensor<2x5x7xf32>, %values: tensor<2x7x3xf32>) -> tensor<2x5x3xf32> {
  %y = "npu.attend"(%scores, %values) : (tensor<2x5x7xf32>, tensor<2x7x3xf32>) -> tensor<2x5x3xf32>
  return %y : tensor<2x5x3xf32>
}
