// RUN: torch-ethos-opt %s --split-input-file --fuse-maps | filecheck %s

// CHECK-LABEL: @a_chain_of_one_tensor
// CHECK-NEXT: %[[Y:.*]] = "npu.map"(%arg0)
// CHECK:        "npu.clamp"{{.*}} -> tensor<f32>
// CHECK:        "npu.mul"{{.*}} -> tensor<f32>
// CHECK:        "npu.yield"
// CHECK:      return %[[Y]]
!t = tensor<8xf32>
func.func @a_chain_of_one_tensor(%x: !t) -> !t {
  %0 = "npu.clamp"(%x) {low = 0.0, high = 6.0} : (!t) -> !t
  %y = "npu.mul"(%0, %x) : (!t, !t) -> !t
  return %y : !t
}

// -----

// CHECK-LABEL: @a_lone_clamp_and_two_tensors
// CHECK-NOT: npu.map
// CHECK:     return
!t = tensor<8xf32>
func.func @a_lone_clamp_and_two_tensors(%a: !t, %b: !t) -> !t {
  %0 = "npu.clamp"(%a) {low = 0.0, high = 6.0} : (!t) -> !t
  %y = "npu.mul"(%0, %b) : (!t, !t) -> !t
  return %y : !t
}
