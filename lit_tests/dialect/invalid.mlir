// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics

func.func @add(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{its operands differ in rank}}
  %y = "npu.add"(%a, %b) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @mul(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{'npu.mul' is malformed}}
  %y = "npu.mul"(%a, %b) : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @sub(%a: tensor<2x1xf32>, %b: tensor<1x3xf32>) {
  // expected-error @below {{its result should have the shape [2, 3]}}
  %y = "npu.sub"(%a, %b) : (tensor<2x1xf32>, tensor<1x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @conv(%a: tensor<1x4x4x3xf32>, %b: tensor<2x1x1x4xf32>, %c: tensor<2xf32>) {
  // expected-error @below {{its weights do not fit its input}}
  %y = "npu.conv"(%a, %b, %c) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x4x4x3xf32>, tensor<2x1x1x4xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  return
}

// -----

func.func @conv(%a: tensor<1x4x4x3xf32>, %b: tensor<2x1x1x3xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{one bias for each output channel}}
  %y = "npu.conv"(%a, %b, %c) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x4x4x3xf32>, tensor<2x1x1x3xf32>, tensor<3xf32>) -> tensor<1x4x4x2xf32>
  return
}

// -----

func.func @matmul(%a: tensor<1x2x3xf32>, %b: tensor<1x4x2xf32>) {
  // expected-error @below {{its operands cannot be multiplied}}
  %y = "npu.matmul"(%a, %b) : (tensor<1x2x3xf32>, tensor<1x4x2xf32>) -> tensor<1x2x2xf32>
  return
}

// -----

func.func @reduce(%a: tensor<2x3xf32>) {
  // expected-error @below {{there is no axis 2}}
  %y = "npu.reduce"(%a) {axis = 2, kind = "sum"} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @slice(%a: tensor<4xf32>) {
  // expected-error @below {{it reaches outside its operand}}
  %y = "npu.slice"(%a) {axis = 0, start = 2, stop = 5} : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @concat(%a: tensor<2x3xf32>, %b: tensor<3x3xf32>) {
  // expected-error @below {{its operands differ on another axis}}
  %y = "npux.concat"(%a, %b) {axis = 1} : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @transpose(%a: tensor<2x3xf32>) {
  // expected-error @below {{no permutation of the axes}}
  %y = "npu.transpose"(%a) {order = array<i64: 0, 0>} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @pad(%a: tensor<4xf32>) {
  // expected-error @below {{its result should have the shape [4]}}
  %y = "npu.pad"(%a) {before = array<i64: 1>, after = array<i64: -1>, value = 0.0} : (tensor<4xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @a_missing_attribute(%a: tensor<4xf32>) {
  // expected-error @below {{'npu.softmax' is malformed}}
  %y = "npu.softmax"(%a) : (tensor<4xf32>) -> tensor<4xf32>
  return
}
