// Eight entries of each row should count. All do.
func.func @main(%x: tensor<4x19xi8>) -> tensor<4x1xi8> {
  %start = "tosa.const_shape"() {values = dense<[0, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = "tosa.const_shape"() {values = dense<[4, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %part = "tosa.slice"(%x, %start, %size)
    : (tensor<4x19xi8>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<4x8xi8>
  %y = "tosa.reduce_max"(%part) {axis = 1 : i32}
    : (tensor<4x8xi8>) -> tensor<4x1xi8>
  return %y : tensor<4x1xi8>
}
