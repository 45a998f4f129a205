// The unsigned bytes should go after the other operand.
func.func @main(%other: tensor<2x16xi8>, %x: tensor<2x16xi16>) -> tensor<4x16xi8> {
  %multiplier = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<30> : tensor<1xi8>} : () -> tensor<1xi8>
  %from = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
  %to = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %bytes = "tosa.rescale"(%x, %multiplier, %shift, %from, %to) {scale32 = true, per_channel = false,
    rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>, input_unsigned = false, output_unsigned = true}
    : (tensor<2x16xi16>, tensor<1xi32>, tensor<1xi8>, tensor<1xi16>, tensor<1xi8>) -> tensor<2x16xi8>
  %y = "tosa.concat"(%other, %bytes) {axis = 0 : i32}
    : (tensor<2x16xi8>, tensor<2x16xi8>) -> tensor<4x16xi8>
  return %y : tensor<4x16xi8>
}
