// RUN: torch-ethos-opt %s --mlir-elide-elementsattrs-if-larger=2 | filecheck %s
// CHECK: __elided__

// RUN: torch-ethos-opt %s --mlir-elide-elementsattrs-if-larger=2 | not torch-ethos-opt --fold-affine 2>&1 \
// RUN:   | filecheck %s --check-prefix=AGAIN
// AGAIN: error: this IR was printed without its large constants

func.func @weights() -> tensor<3xf32> {
  %y = "npu.const"() {value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  return %y : tensor<3xf32>
}
