// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --convert-to-npu | filecheck %s

// CHECK-LABEL: @a_convolution_is_nhwc
// CHECK-SAME: (%arg0: tensor<1x3x8x8xf32>) -> tensor<1x4x6x6xf32>
// CHECK: %[[X:.*]] = "npu.transpose"(%arg0) {order = array<i64: 0, 2, 3, 1>}
// CHECK: %[[Y:.*]] = "npu.conv"(%[[X]], {{.*}} -> tensor<1x6x6x4xf32>
// CHECK: "npu.transpose"(%[[Y]]) {order = array<i64: 0, 3, 1, 2>}
!x = !torch.vtensor<[1,3,8,8],f32>
!w = !torch.vtensor<[4,3,3,3],f32>
!y = !torch.vtensor<[1,4,6,6],f32>
!ints = !torch.list<int>
func.func @a_convolution_is_nhwc(%x: !x) -> !y {
  %w = torch.vtensor.literal(dense<1.0> : tensor<4x3x3x3xf32>) : !w
  %none = torch.constant.none
  %false = torch.constant.bool false
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %zeros = torch.prim.ListConstruct %0, %0 : (!torch.int, !torch.int) -> !ints
  %ones = torch.prim.ListConstruct %1, %1 : (!torch.int, !torch.int) -> !ints
  %y = torch.aten.convolution %x, %w, %none, %ones, %zeros, %ones, %false, %zeros, %1
    : !x, !w, !torch.none, !ints, !ints, !ints, !torch.bool, !ints, !torch.int -> !y
  return %y : !y
}

// -----

// PyTorch lists the last axis first.
// CHECK-LABEL: @constant_pad
// CHECK: "npu.pad"(%arg0) {after = array<i64: 0, 2>, before = array<i64: 3, -1>, value = 1.5
!x = !torch.vtensor<[4,4],f32>
!y = !torch.vtensor<[7,5],f32>
func.func @constant_pad(%x: !x) -> !y {
  %left = torch.constant.int -1
  %right = torch.constant.int 2
  %top = torch.constant.int 3
  %bottom = torch.constant.int 0
  %value = torch.constant.float 1.5
  %amounts = torch.prim.ListConstruct %left, %right, %top, %bottom
    : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.constant_pad_nd %x, %amounts, %value : !x, !torch.list<int>, !torch.float -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @activations
// CHECK: %[[RELU:.*]] = "npu.clamp"(%arg0) {{.*}}low = 0.0
// CHECK: "npu.map"(%[[RELU]])
// CHECK:   "npux.aten"{{.*}}aten.tanh
!t = !torch.vtensor<[8],f32>
func.func @activations(%x: !t) -> !t {
  %0 = torch.aten.relu %x : !t -> !t
  %y = torch.aten.tanh %0 : !t -> !t
  return %y : !t
}

// -----

// CHECK-LABEL: @constants_are_folded
// CHECK-NEXT: %[[Y:.*]] = "npu.const"() {value = dense<[2.000000e+00, 3.000000e+00]>
// CHECK-NEXT: return %[[Y]]
!t = !torch.vtensor<[2],f32>
func.func @constants_are_folded() -> !t {
  %c = torch.vtensor.literal(dense<[4.0, 9.0]> : tensor<2xf32>) : !t
  %y = torch.aten.sqrt %c : !t -> !t
  return %y : !t
}

// -----

// CHECK-LABEL: @no_rule
// CHECK: "npux.aten"(%arg0) {call = "aten.linalg_matrix_exp
!t = !torch.vtensor<[4,4],f32>
func.func @no_rule(%x: !t) -> !t {
  // expected-remark @below {{stays on the CPU}}
  %y = torch.operator "torch.aten.linalg_matrix_exp"(%x) : (!t) -> !t
  return %y : !t
}

// -----

!t = !torch.vtensor<[8],f32>
func.func @an_unknown_library(%x: !t) -> !t {
  // expected-error @below {{import the library that defines it}}
  %y = torch.operator "torch.my_library.my_op"(%x) : (!t) -> !t
  return %y : !t
}

// -----

!t = !torch.vtensor<[8],f32>
func.func @random_numbers(%x: !t) -> !t {
  %none = torch.constant.none
  // expected-error @below {{draws random numbers}}
  %y = torch.aten.bernoulli %x, %none : !t, !torch.none -> !t
  return %y : !t
}
