// RUN: torch-ethos-opt %s --mlir-print-op-generic | torch-ethos-opt | filecheck %s

// CHECK-LABEL: @lists_of_unlike_tensors
// CHECK-NEXT: "npux.concat"(%arg0, %arg1) {axis = 0 : i64} : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
// CHECK-NEXT: "npux.delegate"{{.*}} : (tensor<2xf32>, tensor<5xf32>) -> (tensor<1xi8>, tensor<4xi16>)
func.func @lists_of_unlike_tensors(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %0 = "npux.concat"(%a, %b) {axis = 0} : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %1:2 = "npux.delegate"(%a, %0) {callee = "f"} : (tensor<2xf32>, tensor<5xf32>) -> (tensor<1xi8>, tensor<4xi16>)
  return
}
