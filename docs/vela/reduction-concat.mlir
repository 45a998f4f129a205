// The maxima should go after the other operand.
func.func @main(%other: tensor<1x1x6x8xi8>, %x: tensor<1x4x6x8xi8>) -> tensor<1x1x12x8xi8> {
  %most = "tosa.reduce_max"(%x) {axis = 1 : i32}
    : (tensor<1x4x6x8xi8>) -> tensor<1x1x6x8xi8>
  %y = "tosa.concat"(%other, %most) {axis = 2 : i32}
    : (tensor<1x1x6x8xi8>, tensor<1x1x6x8xi8>) -> tensor<1x1x12x8xi8>
  return %y : tensor<1x1x12x8xi8>
}
