// The second half of the result repeats the first.
func.func @main(%x: tensor<1x8x6x8xi8>) -> tensor<2x4x1x8xi8> {
  %least = "tosa.reduce_min"(%x) {axis = 2 : i32}
    : (tensor<1x8x6x8xi8>) -> tensor<1x8x1x8xi8>
  %shape = "tosa.const_shape"() {values = dense<[2, 4, 1, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %y = "tosa.reshape"(%least, %shape)
    : (tensor<1x8x1x8xi8>, !tosa.shape<4>) -> tensor<2x4x1x8xi8>
  return %y : tensor<2x4x1x8xi8>
}
