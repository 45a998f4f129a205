// RUN: torch-ethos-opt %s --adapt-interface="inputs='[{\"layout\": \"nhwc\", \"pixels\": {\"mean\": 0.5}}]'" | filecheck %s --check-prefix=PIXELS
// RUN: torch-ethos-opt %s --strip-conversions="inputs='[{\"integer\": true}]' outputs='[{\"integer\": true}]'" | filecheck %s --check-prefix=INTEGER

!q = !quant.uniform<i8:f32, 0.5:-7>

// PIXELS: func.func @main(%arg0: tensor<1x4x5x3xui8>) -> tensor<1x3x4x5xf32>
// PIXELS: "npu.transpose"{{.*}}array<i64: 0, 3, 1, 2>
// PIXELS: "npu.mul"
// PIXELS: "npu.add"

// INTEGER: func.func @main(%arg0: tensor<1x3x4x5x!quant.uniform<{{.*}}) -> tensor<1x3x4x5x!quant.uniform<
// INTEGER-NOT: npu.cast
func.func @main(%x: tensor<1x3x4x5xf32>) -> tensor<1x3x4x5xf32> {
  %in = "npu.cast"(%x) : (tensor<1x3x4x5xf32>) -> tensor<1x3x4x5x!q>
  %abs = "npu.abs"(%in) : (tensor<1x3x4x5x!q>) -> tensor<1x3x4x5x!q>
  %out = "npu.cast"(%abs) : (tensor<1x3x4x5x!q>) -> tensor<1x3x4x5xf32>
  return %out : tensor<1x3x4x5xf32>
}
