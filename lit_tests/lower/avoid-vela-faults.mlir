// RUN: torch-ethos-opt %s --split-input-file --target ethos-u55-128 --lower-pad --lower-to-tosa --avoid-vela-faults \
// RUN:   --verify-target | filecheck %s --check-prefixes=CHECK,U55
// RUN: torch-ethos-opt %s --split-input-file --target ethos-u85-256 --lower-pad --lower-to-tosa --avoid-vela-faults \
// RUN:   --verify-target | filecheck %s --check-prefixes=CHECK,U85
// Without the pass, the last verifier finds each fault.
// RUN: torch-ethos-opt %s --split-input-file --target ethos-u85-256 --lower-pad --lower-to-tosa \
// RUN:   --verify-target --verify-diagnostics

// The real value 3.5 is stored as 0, which is not the zero point.
// CHECK-LABEL: @a_stored_zero_before_a_convolution
// CHECK: %[[PAD:.*]] = tosa.pad
// CHECK: %[[BARRIER:.*]] = tosa.clamp %[[PAD]] {{.*}}max_val = 127 : i8, min_val = -128 : i8
// CHECK: tosa.conv2d %[[BARRIER]],
!q = !quant.uniform<i8:f32, 0.5:-7>
!w = tensor<2x3x3x2x!quant.uniform<i8:f32:0, {0.1, 0.2}>>
func.func @a_stored_zero_before_a_convolution(%x: tensor<1x4x4x2x!q>) -> tensor<1x4x4x2x!q> {
  %w = "npu.const"() {value = dense<1> : tensor<2x3x3x2xi8>} : () -> !w
  %b = "npu.const"() {value = dense<0.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %p = "npu.pad"(%x) {before = array<i64: 0, 1, 1, 0>, after = array<i64: 0, 1, 1, 0>, value = 3.5}
    : (tensor<1x4x4x2x!q>) -> tensor<1x6x6x2x!q>
  // expected-error @below {{Vela takes PAD with the value 0 for the convolution's own padding}}
  %y = "npu.conv"(%p, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x6x6x2x!q>, !w, tensor<2xf32>) -> tensor<1x4x4x2x!q>
  return %y : tensor<1x4x4x2x!q>
}

// -----

// CHECK-LABEL: @the_zero_point_before_a_convolution
// CHECK: %[[PAD:.*]] = tosa.pad
// CHECK: tosa.conv2d %[[PAD]],
!q = !quant.uniform<i8:f32, 0.5:-7>
!w = tensor<2x3x3x2x!quant.uniform<i8:f32:0, {0.1, 0.2}>>
func.func @the_zero_point_before_a_convolution(%x: tensor<1x4x4x2x!q>) -> tensor<1x4x4x2x!q> {
  %w = "npu.const"() {value = dense<1> : tensor<2x3x3x2xi8>} : () -> !w
  %b = "npu.const"() {value = dense<0.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %p = "npu.pad"(%x) {before = array<i64: 0, 1, 1, 0>, after = array<i64: 0, 1, 1, 0>, value = 0.0}
    : (tensor<1x4x4x2x!q>) -> tensor<1x6x6x2x!q>
  %y = "npu.conv"(%p, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x6x6x2x!q>, !w, tensor<2xf32>) -> tensor<1x4x4x2x!q>
  return %y : tensor<1x4x4x2x!q>
}

// -----

// CHECK-LABEL: @widening_after_a_pool
// CHECK: %[[POOL:.*]] = tosa.max_pool2d
// U55:   tosa.rescale %[[POOL]],
// U85:   %[[BARRIER:.*]] = tosa.clamp %[[POOL]]
// U85:   tosa.rescale %[[BARRIER]],
!q = !quant.uniform<i8:f32, 0.5>
!y = tensor<1x2x2x8x!quant.uniform<i16:f32, 0.002>>
func.func @widening_after_a_pool(%x: tensor<1x4x4x8x!q>) -> !y {
  %p = "npu.max_pool"(%x) {kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>, padding = array<i64: 0, 0, 0, 0>}
    : (tensor<1x4x4x8x!q>) -> tensor<1x2x2x8x!q>
  // expected-error @below {{Vela fuses a widening RESCALE into a pool}}
  %y = "npu.cast"(%p) : (tensor<1x2x2x8x!q>) -> !y
  return %y : !y
}

// -----

// Vela sees through the reshape.
// CHECK-LABEL: @moving_the_zero_point_after_a_rescale
// CHECK: tosa.rescale
// CHECK: %[[BARRIER:.*]] = tosa.clamp
// CHECK: tosa.rescale %[[BARRIER]],
!x = tensor<2x4x!quant.uniform<i8:f32, 0.5>>
!q = !quant.uniform<i8:f32, 0.1>
!y = tensor<8x!quant.uniform<i8:f32, 0.1:-20>>
func.func @moving_the_zero_point_after_a_rescale(%x: !x) -> !y {
  %0 = "npu.cast"(%x) : (!x) -> tensor<2x4x!q>
  %1 = "npu.reshape"(%0) : (tensor<2x4x!q>) -> tensor<8x!q>
  // expected-error @below {{drops the saturation between them}}
  %y = "npu.cast"(%1) : (tensor<8x!q>) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_tensor_with_two_readers_is_never_fused_away
// CHECK-NOT: tosa.clamp
// CHECK:     return
!x = tensor<8x!quant.uniform<i8:f32, 0.5>>
!q = tensor<8x!quant.uniform<i8:f32, 0.1>>
!y = tensor<8x!quant.uniform<i8:f32, 0.1:-20>>
func.func @a_tensor_with_two_readers_is_never_fused_away(%x: !x) -> (!q, !y) {
  %0 = "npu.cast"(%x) : (!x) -> !q
  %y = "npu.cast"(%0) : (!q) -> !y
  return %0, %y : !q, !y
}
