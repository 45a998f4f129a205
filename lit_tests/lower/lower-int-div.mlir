// RUN: torch-ethos-opt %s --target ethos-u55-128 --lower-int-div \
// RUN:   | filecheck %s --check-prefixes=CHECK,U55
// RUN: torch-ethos-opt %s --target ethos-u85-256 --lower-int-div \
// RUN:   | filecheck %s --check-prefixes=CHECK,U85

!t = tensor<4xi32>
!c = tensor<1xi32>

// The multiplier is 2**33 / 7.
// CHECK-LABEL: @trunc_by_a_constant
// U85:      %[[Y:.*]] = tosa.intdiv %arg0
// U85-NEXT: return %[[Y]]
// U55:      dense<1227133513>
// U55:      tosa.mul %arg0
// U55-NOT:  tosa.intdiv
func.func @trunc_by_a_constant(%a: !t) -> !t {
  %b = "npu.const"() {value = dense<7> : !c} : () -> !c
  %y = "npu.int_div"(%a, %b) {kind = "trunc"} : (!t, !c) -> !t
  return %y : !t
}

// CHECK-LABEL: @floor_corrects_the_quotient
// U85:      %[[Q:.*]] = tosa.intdiv %arg0
// U85:      %[[Y:.*]] = tosa.sub %[[Q]],
// U85-NEXT: return %[[Y]]
// U55-NOT:  npu.int_div
func.func @floor_corrects_the_quotient(%a: !t) -> !t {
  %b = "npu.const"() {value = dense<7> : !c} : () -> !c
  %y = "npu.int_div"(%a, %b) {kind = "floor"} : (!t, !c) -> !t
  return %y : !t
}

// CHECK-LABEL: @a_natural_dividend_needs_no_correction
// U85:        %[[Y:.*]] = tosa.intdiv
// U55:        tosa.mul
// U55:        %[[Y:.*]] = tosa.arithmetic_right_shift
// CHECK-NEXT: return %[[Y]]
func.func @a_natural_dividend_needs_no_correction(%x: tensor<4xui8>) -> !t {
  %a = "npu.cast"(%x) : (tensor<4xui8>) -> !t
  %b = "npu.const"() {value = dense<7> : !c} : () -> !c
  %y = "npu.int_div"(%a, %b) {kind = "floor"} : (!t, !c) -> !t
  return %y : !t
}

// INTDIV is undefined for the smallest int32 over -1.
// CHECK-LABEL: @by_minus_one
// CHECK-NOT: tosa.intdiv
// CHECK:     tosa.mul %arg0
// CHECK-NOT: tosa.intdiv
func.func @by_minus_one(%a: !t) -> !t {
  %b = "npu.const"() {value = dense<-1> : !c} : () -> !c
  %y = "npu.int_div"(%a, %b) {kind = "trunc"} : (!t, !c) -> !t
  return %y : !t
}

// CHECK-LABEL: @int16_by_a_variable
// U85: tosa.intdiv
// U55: tosa.table
// CHECK-NOT: npu.int_div
func.func @int16_by_a_variable(%a: tensor<4xi16>, %b: tensor<4xi16>) -> tensor<4xi16> {
  %y = "npu.int_div"(%a, %b) {kind = "remainder"} : (tensor<4xi16>, tensor<4xi16>) -> tensor<4xi16>
  return %y : tensor<4xi16>
}

// INTDIV never sees a divisor of 0 or -1.
// CHECK-LABEL: @int32_by_a_variable
// U85:      %[[SAFE:.*]] = tosa.sub %arg1
// U85-NEXT: tosa.intdiv %arg0, %[[SAFE]]
// U55-NEXT: "npu.int_div"(%arg0, %arg1) {cpu = "ethos-u55-128 has no divider
func.func @int32_by_a_variable(%a: !t, %b: !t) -> !t {
  %y = "npu.int_div"(%a, %b) {kind = "fmod"} : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @int64
// CHECK-NEXT: "npu.int_div"(%arg0, %arg1) {cpu = "its int64 values are not proven
func.func @int64(%a: tensor<4xi64>, %b: tensor<4xi64>) -> tensor<4xi64> {
  %y = "npu.int_div"(%a, %b) {kind = "floor"} : (tensor<4xi64>, tensor<4xi64>) -> tensor<4xi64>
  return %y : tensor<4xi64>
}
