// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --verify-target

// The default target is ethos-u55-128. avoid-vela-faults.mlir covers the patterns that Vela compiles wrongly.

func.func @floats(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{'tosa.abs' cannot run on ethos-u55-128: the NPU has no floats}}
  %y = "tosa.abs"(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @floats_on_the_cpu_are_fine(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = "npu.abs"(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

!t = tensor<1x1x1x1x1x1x2xi32>
func.func @seven_axes(%x: !t) -> !t {
  // expected-error @below {{at most 6 axes}}
  %y = "tosa.abs"(%x) : (!t) -> !t
  return %y : !t
}

// -----

func.func @a_dynamic_size(%x: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @below {{each of a fixed size above 0}}
  %y = "tosa.abs"(%x) : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

func.func @a_shift_of_one(%x: tensor<8xi8>) -> tensor<8xi8> {
  %m = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %one = "tosa.const"() {values = dense<1> : tensor<1xi8>} : () -> tensor<1xi8>
  // expected-error @below {{a shift must be from 2 to 62}}
  %y = "tosa.rescale"(%x, %m, %one, %one, %one) {scale32 = true, rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>,
    per_channel = false, input_unsigned = false, output_unsigned = false}
    : (tensor<8xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<8xi8>
  return %y : tensor<8xi8>
}

// -----

module attributes {npu.target = "ethos-u65-256"} {
  func.func @division_on_u65(%x: tensor<8xi32>) -> tensor<8xi32> {
    // expected-error @below {{'tosa.intdiv' cannot run on ethos-u65-256: only Ethos-U85 has it}}
    %y = "tosa.intdiv"(%x, %x) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    return %y : tensor<8xi32>
  }
}

// -----

module attributes {npu.target = "ethos-u85-256"} {
  func.func @division_and_shifts_on_u85(%x: tensor<8xi32>) -> tensor<8xi32> {
    %0 = "tosa.intdiv"(%x, %x) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %y = "tosa.arithmetic_right_shift"(%0, %x) {round = false} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    return %y : tensor<8xi32>
  }
}

// -----

func.func @a_shift_that_floors(%x: tensor<8xi32>) -> tensor<8xi32> {
  // expected-error @below {{a right shift must round}}
  %y = "tosa.arithmetic_right_shift"(%x, %x) {round = false} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}

// -----

func.func @shifting_int8(%x: tensor<8xi8>) -> tensor<8xi8> {
  // expected-error @below {{only int32 can be shifted}}
  %y = "tosa.logical_left_shift"(%x, %x) : (tensor<8xi8>, tensor<8xi8>) -> tensor<8xi8>
  return %y : tensor<8xi8>
}

// -----

func.func @a_maximum_of_int32(%x: tensor<8xi32>) -> tensor<1xi32> {
  // expected-error @below {{it does not take int32}}
  %y = "tosa.reduce_max"(%x) {axis = 0 : i32} : (tensor<8xi32>) -> tensor<1xi32>
  return %y : tensor<1xi32>
}

// -----

func.func @a_pool_at_the_limit_and_past_it(%x: tensor<1x257x1x1xi8>) -> (tensor<1x2x1x1xi8>, tensor<1x1x1x1xi8>) {
  %0 = "tosa.max_pool2d"(%x) {kernel = array<i64: 256, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
    : (tensor<1x257x1x1xi8>) -> tensor<1x2x1x1xi8>
  // expected-error @below {{a pool may be 256 high}}
  %1 = "tosa.max_pool2d"(%x) {kernel = array<i64: 257, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
    : (tensor<1x257x1x1xi8>) -> tensor<1x1x1x1xi8>
  return %0, %1 : tensor<1x2x1x1xi8>, tensor<1x1x1x1xi8>
}

// -----

!x = tensor<1x65x1x1xi8>
func.func @a_tall_kernel(%x: !x) -> tensor<1x1x1x1xi32> {
  %w = "tosa.const"() {values = dense<127> : !x} : () -> !x
  %b = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  // expected-error @below {{a kernel may be 64 high}}
  %y = "tosa.conv2d"(%x, %w, %b, %z, %z) {pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>,
    dilation = array<i64: 1, 1>, acc_type = i32}
    : (!x, !x, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
  return %y : tensor<1x1x1x1xi32>
}

// -----

!x = tensor<1x2x1x32769xi8>
func.func @heavy_weights(%x: !x) -> tensor<1x1x1x1xi32> {
  %w = "tosa.const"() {values = dense<127> : !x} : () -> !x
  %b = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  // expected-error @below {{the weights of one channel may sum to}}
  %y = "tosa.conv2d"(%x, %w, %b, %z, %z) {pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>,
    dilation = array<i64: 1, 1>, acc_type = i32}
    : (!x, !x, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
  return %y : tensor<1x1x1x1xi32>
}

// -----

!x = tensor<1x1x1x4xi8>
func.func @computed_weights(%x: !x, %w: !x) -> tensor<1x1x1x1xi32> {
  %b = "tosa.const"() {values = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %z = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  // expected-error @below {{its weights must be constant}}
  %y = "tosa.conv2d"(%x, %w, %b, %z, %z) {pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>,
    dilation = array<i64: 1, 1>, acc_type = i32}
    : (!x, !x, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
  return %y : tensor<1x1x1x1xi32>
}

// -----

module attributes {npu.target = "ethos-u85-256"} {
  func.func @an_accumulator_as_a_result(%x: tensor<1x2x2xi16>) -> tensor<1x2x2xi48> {
    %z = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
    // expected-error @below {{an int48 result must go straight into a RESCALE}}
    %y = "tosa.matmul"(%x, %x, %z, %z)
      : (tensor<1x2x2xi16>, tensor<1x2x2xi16>, tensor<1xi16>, tensor<1xi16>) -> tensor<1x2x2xi48>
    return %y : tensor<1x2x2xi48>
  }
}
