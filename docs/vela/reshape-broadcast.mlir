// Each row of the second result should use its own entry of x. All use the first.
func.func @main(%x: tensor<8xi32>, %row: tensor<1x1x1x6xi32>) -> (tensor<1x1x1x8xi32>, tensor<1x8x1x6xi32>) {
  %tall = "tosa.const_shape"() {values = dense<[1, 8, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %flat = "tosa.const_shape"() {values = dense<[1, 1, 1, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %column = "tosa.reshape"(%x, %tall) : (tensor<8xi32>, !tosa.shape<4>) -> tensor<1x8x1x1xi32>
  %y = "tosa.sub"(%column, %row) : (tensor<1x8x1x1xi32>, tensor<1x1x1x6xi32>) -> tensor<1x8x1x6xi32>
  %other = "tosa.reshape"(%x, %flat) : (tensor<8xi32>, !tosa.shape<4>) -> tensor<1x1x1x8xi32>
  %z = "tosa.abs"(%other) : (tensor<1x1x1x8xi32>) -> tensor<1x1x1x8xi32>
  return %z, %y : tensor<1x1x1x8xi32>, tensor<1x8x1x6xi32>
}
