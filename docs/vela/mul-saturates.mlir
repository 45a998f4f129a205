// The product should wrap. It saturates.
func.func @main(%x: tensor<64xi32>) -> tensor<64xi32> {
  %factor = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = "tosa.mul"(%x, %factor, %shift)
    : (tensor<64xi32>, tensor<1xi32>, tensor<1xi8>) -> tensor<64xi32>
  return %y : tensor<64xi32>
}
