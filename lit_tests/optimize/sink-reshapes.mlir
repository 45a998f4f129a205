// RUN: torch-ethos-opt %s --sink-reshapes | filecheck %s

// CHECK-LABEL: @the_reshape_comes_last
// CHECK-NEXT: %[[SUM:.*]] = "npu.add"
// CHECK-NEXT: %[[RELU:.*]] = "npu.clamp"(%[[SUM]]) {{.*}} -> tensor<1x4x4x2xf32>
// CHECK-NEXT: "npu.reshape"(%[[RELU]])
!x = tensor<1x4x4x2xf32>
!y = tensor<1x32xf32>
func.func @the_reshape_comes_last(%a: !x, %b: !x) -> !y {
  %0 = "npu.add"(%a, %b) : (!x, !x) -> !x
  %1 = "npu.reshape"(%0) : (!x) -> !y
  %y = "npu.clamp"(%1) {low = 0.0, high = 6.0} : (!y) -> !y
  return %y : !y
}

// CHECK-LABEL: @a_softmax_keeps_its_axis_whole
// CHECK: "npu.softmax"{{.*}} -> tensor<1x32xf32>
func.func @a_softmax_keeps_its_axis_whole(%a: !x, %b: !x) -> !y {
  %0 = "npu.add"(%a, %b) : (!x, !x) -> !x
  %1 = "npu.reshape"(%0) : (!x) -> !y
  %y = "npu.softmax"(%1) {axis = 1} : (!y) -> !y
  return %y : !y
}
