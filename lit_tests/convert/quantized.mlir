// RUN: torch-ethos-opt %s --split-input-file --convert-to-npu | filecheck %s

// Unsigned storage moves into int8.
// CHECK-LABEL: @quantize_and_dequantize_are_one_pin
// CHECK-NEXT: %[[Y:.*]] = "npu.pin"(%arg0) {bits = 8 : i64, high = 127 : i64, low = -128 : i64, scale = 2.5{{.*}}, zero_point = -28
// CHECK-NEXT: return %[[Y]]
!x = !torch.vtensor<[4],f32>
!q = !torch.vtensor<[4],ui8>
func.func @quantize_and_dequantize_are_one_pin(%x: !x) -> !x {
  %none = torch.constant.none
  %scale = torch.constant.float 0.25
  %zero = torch.constant.int 100
  %low = torch.constant.int 0
  %high = torch.constant.int 255
  %uint8 = torch.constant.int 0
  %q = torch.operator "torch.quantized_decomposed.quantize_per_tensor"(%x, %scale, %zero, %low, %high, %uint8)
    : (!x, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> !q
  %y = torch.operator "torch.quantized_decomposed.dequantize_per_tensor"(%q, %scale, %zero, %low, %high, %uint8, %none)
    : (!q, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int, !torch.none) -> !x
  return %y : !x
}
