// The checker itself must fail on a diagnostic that is missing, and on one that is not announced.
// RUN: not torch-ethos-opt %s --split-input-file --verify-diagnostics --verify-target 2>&1 | filecheck %s

// CHECK: diagnostics.mlir:6: error: expected error "never" was not produced
func.func @missing() {
  // expected-error @below {{never}}
  return
}

// -----

// CHECK: diagnostics.mlir:14: error: unexpected error: 'tosa.abs' cannot run
func.func @unannounced(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = tosa.abs %x : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// CHECK-NOT: error:
func.func @a_pattern(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = tosa.abs %x : (tensor<8xf32>) -> tensor<8xf32>
  // expected-error-re @-1 {{cannot run on ethos-u{{[0-9]+}}}}
  return %y : tensor<8xf32>
}
