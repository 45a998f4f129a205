// The second row should be read. The first is.
func.func @main(%x: tensor<2x16xi8>) -> tensor<1x16xi16> {
  %start = "tosa.const_shape"() {values = dense<[1, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = "tosa.const_shape"() {values = dense<[1, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %part = "tosa.slice"(%x, %start, %size)
    : (tensor<2x16xi8>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x16xi8>
  %multiplier = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<30> : tensor<1xi8>} : () -> tensor<1xi8>
  %from = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %to = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
  %y = "tosa.rescale"(%part, %multiplier, %shift, %from, %to) {scale32 = true, per_channel = false,
    rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>, input_unsigned = true, output_unsigned = false}
    : (tensor<1x16xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi16>) -> tensor<1x16xi16>
  return %y : tensor<1x16xi16>
}
