// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --lower-pad | filecheck %s

// CHECK-LABEL: @zero_is_the_zero_point
// CHECK-DAG: %[[VALUE:.*]] = "tosa.const"{{.*}}dense<-7> : tensor<1xi8>
// CHECK-DAG: %[[AMOUNTS:.*]] = tosa.const_shape {{.*}}dense<[0, 0, 1, 2, 3, 4, 0, 0]>
// CHECK:     tosa.pad %{{.*}}, %[[AMOUNTS]], %[[VALUE]] {{.*}} -> tensor<1x7x11x2xi8>
// CHECK-NOT: npu.pad
!q = !quant.uniform<i8:f32, 0.5:-7>
func.func @zero_is_the_zero_point(%x: tensor<1x4x4x2x!q>) -> tensor<1x7x11x2x!q> {
  %y = "npu.pad"(%x) {before = array<i64: 0, 1, 3, 0>, after = array<i64: 0, 2, 4, 0>, value = 0.0}
    : (tensor<1x4x4x2x!q>) -> tensor<1x7x11x2x!q>
  return %y : tensor<1x7x11x2x!q>
}

// -----

// 2.4 / 0.5 rounds to 5 steps above the zero point.
// CHECK-LABEL: @the_value_is_quantized
// CHECK: %[[VALUE:.*]] = "tosa.const"{{.*}}dense<-2> : tensor<1xi8>
// CHECK: tosa.pad %{{.*}}, %[[VALUE]] :
!q = !quant.uniform<i8:f32, 0.5:-7>
func.func @the_value_is_quantized(%x: tensor<4x!q>) -> tensor<6x!q> {
  %y = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 2.4} : (tensor<4x!q>) -> tensor<6x!q>
  return %y : tensor<6x!q>
}

// -----

// CHECK-LABEL: @minus_infinity_is_the_least_integer
// CHECK: %[[VALUE:.*]] = "tosa.const"{{.*}}dense<-32768> : tensor<1xi16>
// CHECK: tosa.pad %{{.*}}, %[[VALUE]] :
!q = !quant.uniform<i16:f32, 0.5>
func.func @minus_infinity_is_the_least_integer(%x: tensor<4x!q>) -> tensor<6x!q> {
  %y = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 0xFFF0000000000000 : f64}
    : (tensor<4x!q>) -> tensor<6x!q>
  return %y : tensor<6x!q>
}

// -----

// CHECK-LABEL: @integers_on_the_first_and_last_of_five_axes
// CHECK-DAG: %[[VALUE:.*]] = "tosa.const"{{.*}}dense<1000> : tensor<1xi32>
// CHECK-DAG: %[[AMOUNTS:.*]] = tosa.const_shape {{.*}}dense<[1, 0, 0, 0, 0, 0, 0, 0, 0, 3]>
// CHECK:     tosa.pad %arg0, %[[AMOUNTS]], %[[VALUE]]
func.func @integers_on_the_first_and_last_of_five_axes(%x: tensor<2x2x2x2x2xi32>) -> tensor<3x2x2x2x5xi32> {
  %y = "npu.pad"(%x) {before = array<i64: 1, 0, 0, 0, 0>, after = array<i64: 0, 0, 0, 0, 3>, value = 1000.0}
    : (tensor<2x2x2x2x2xi32>) -> tensor<3x2x2x2x5xi32>
  return %y : tensor<3x2x2x2x5xi32>
}

// -----

// CHECK-LABEL: @negative_amounts_crop_first
// CHECK-DAG: %[[START:.*]] = tosa.const_shape {{.*}}dense<[1, 0]>
// CHECK-DAG: %[[SIZE:.*]] = tosa.const_shape {{.*}}dense<[3, 6]>
// CHECK:     %[[CROPPED:.*]] = tosa.slice %{{.*}}, %[[START]], %[[SIZE]]
// CHECK:     %[[AMOUNTS:.*]] = tosa.const_shape {{.*}}dense<[0, 2, 1, 0]>
// CHECK:     tosa.pad %[[CROPPED]], %[[AMOUNTS]], {{.*}} -> tensor<5x7xi8>
!q = !quant.uniform<i8:f32, 0.5>
func.func @negative_amounts_crop_first(%x: tensor<4x8x!q>) -> tensor<5x7x!q> {
  %y = "npu.pad"(%x) {before = array<i64: -1, 1>, after = array<i64: 2, -2>, value = 0.0}
    : (tensor<4x8x!q>) -> tensor<5x7x!q>
  return %y : tensor<5x7x!q>
}

// -----

// CHECK-LABEL: @only_cropping
// CHECK:     tosa.slice {{.*}} -> tensor<5xi8>
// CHECK-NOT: {{tosa|npu}}.pad
// CHECK:     return
!q = !quant.uniform<i8:f32, 0.5>
func.func @only_cropping(%x: tensor<8x!q>) -> tensor<5x!q> {
  %y = "npu.pad"(%x) {before = array<i64: -1>, after = array<i64: -2>, value = 0.0} : (tensor<8x!q>) -> tensor<5x!q>
  return %y : tensor<5x!q>
}

// -----

func.func @floats(%x: tensor<4xf32>) -> tensor<6xf32> {
  // expected-remark @below {{stays on the CPU: the NPU has no floats}}
  %y = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 0.0} : (tensor<4xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// -----

func.func @int64(%x: tensor<4xi64>) -> tensor<6xi64> {
  // expected-remark @below {{stays on the CPU: its int64 values are not proven to fit}}
  %y = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 0.0} : (tensor<4xi64>) -> tensor<6xi64>
  return %y : tensor<6xi64>
}
