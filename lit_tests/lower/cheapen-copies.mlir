// RUN: torch-ethos-opt %s --target ethos-u55-128 --lower-to-tosa --cheapen-copies | filecheck %s

!q = !quant.uniform<i8:f32, 0.5:-7>

// CHECK-LABEL: @only_the_large_part_is_copied_by_element
// CHECK: %[[SMALL:.*]] = "npu.bitcast"(%arg1)
// CHECK: %[[WIDE:.*]] = tosa.maximum {{.*}} -> tensor<17x19xi32>
// CHECK: %[[COPY:.*]] = tosa.rescale %[[WIDE]],
// CHECK-NEXT: tosa.concat %[[COPY]], %[[SMALL]]
func.func @only_the_large_part_is_copied_by_element(%a: tensor<17x19x!q>, %b: tensor<1x19x!q>) -> tensor<18x19x!q> {
  %y = "npux.concat"(%a, %b) {axis = 0} : (tensor<17x19x!q>, tensor<1x19x!q>) -> tensor<18x19x!q>
  return %y : tensor<18x19x!q>
}
