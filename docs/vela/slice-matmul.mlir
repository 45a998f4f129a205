// Eight columns of x should be multiplied. All are.
func.func @main(%x: tensor<1x6x19xi8>, %b: tensor<1x8x4xi8>) -> tensor<1x6x4xi32> {
  %start = "tosa.const_shape"() {values = dense<[0, 0, 3]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = "tosa.const_shape"() {values = dense<[1, 6, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %part = "tosa.slice"(%x, %start, %size)
    : (tensor<1x6x19xi8>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<1x6x8xi8>
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %y = "tosa.matmul"(%part, %b, %zero, %zero)
    : (tensor<1x6x8xi8>, tensor<1x8x4xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x6x4xi32>
  return %y : tensor<1x6x4xi32>
}
