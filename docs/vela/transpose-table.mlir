// For ethos-u55-32, the table goes to 0x4000 in a memory of 0x4000 bytes.
func.func @main(%x: tensor<4x6x8xi8>) -> tensor<6x4x8xi8> {
  %table = "tosa.const"() {values = dense<5> : tensor<256xi8>} : () -> tensor<256xi8>
  %turned = "tosa.transpose"(%x) {perms = array<i32: 1, 0, 2>} : (tensor<4x6x8xi8>) -> tensor<6x4x8xi8>
  %y = "tosa.table"(%turned, %table) : (tensor<6x4x8xi8>, tensor<256xi8>) -> tensor<6x4x8xi8>
  return %y : tensor<6x4x8xi8>
}
