// RUN: torch-ethos-opt %s --target ethos-u55-128 --lower-to-tosa | filecheck %s --check-prefixes=CHECK,U55
// RUN: torch-ethos-opt %s --target ethos-u85-256 --lower-to-tosa | filecheck %s --check-prefixes=CHECK,U85

!t = tensor<4xi32>
!b = tensor<4xi8>
!flags = tensor<4xi1>

// The proof outlives the lowering of the cast.
// CHECK-LABEL: @a_sum_that_cannot_overflow
// CHECK-NEXT: %[[X:.*]] = tosa.cast %arg0 {bounds = array<i64: -128, 127>}
// CHECK-NEXT: %[[Y:.*]] = tosa.add %[[X]], %[[X]] {bounds = array<i64: -256, 254>}
// CHECK-NEXT: return %[[Y]]
func.func @a_sum_that_cannot_overflow(%x: !b) -> !t {
  %wide = "npu.cast"(%x) : (!b) -> !t
  %y = "npu.add"(%wide, %wide) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @a_sum_that_wraps
// CHECK-NOT: tosa.add %arg0, %arg1
// CHECK:     tosa.arithmetic_right_shift
// CHECK-NOT: tosa.add %arg0, %arg1
func.func @a_sum_that_wraps(%a: !t, %b: !t) -> !t {
  %y = "npu.add"(%a, %b) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @a_reduction_that_may_overflow
// CHECK-NEXT: "npu.reduce"{{.*}}cpu = "its sum is not proven to fit in int32"
func.func @a_reduction_that_may_overflow(%x: !t) -> tensor<1xi32> {
  %y = "npu.reduce"(%x) {axis = 0, kind = "sum"} : (!t) -> tensor<1xi32>
  return %y : tensor<1xi32>
}

// CHECK-LABEL: @integers_are_a_quantized_tensor
// CHECK-NEXT: %[[Y:.*]] = "npu.bitcast"(%arg0)
// CHECK-NEXT: return %[[Y]]
!unit = tensor<4x!quant.uniform<i8:f32, 1.0>>
func.func @integers_are_a_quantized_tensor(%x: !b) -> !unit {
  %y = "npu.cast"(%x) : (!b) -> !unit
  return %y : !unit
}

// CHECK-LABEL: @wide_integers_are_rescaled
// CHECK: tosa.rescale {{.*}} -> tensor<4xi16>
!coarse = tensor<4x!quant.uniform<i16:f32, 64.0>>
func.func @wide_integers_are_rescaled(%x: !t) -> !coarse {
  %y = "npu.cast"(%x) : (!t) -> !coarse
  return %y : !coarse
}

// CHECK-LABEL: @compare_and_select
// U85: tosa.greater %arg0, %arg1
// U85: tosa.select
// U55: tosa.maximum %arg0, %arg1
// U55: tosa.mul %arg0
// U55: tosa.mul %arg1
func.func @compare_and_select(%a: !t, %b: !t) -> !t {
  %greater = "npu.compare"(%a, %b) {kind = "gt"} : (!t, !t) -> !flags
  %y = "npu.select"(%greater, %a, %b) : (!flags, !t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @bitwise
// U85-NEXT: tosa.bitwise_xor %arg0, %arg1
// U55-NEXT: "npu.bitwise"{{.*}}cpu = "ethos-u55-128 has no bitwise xor for values this wide"
func.func @bitwise(%a: !t, %b: !t) -> !t {
  %y = "npu.bitwise"(%a, %b) {kind = "xor"} : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: @a_small_constant_table
// U85: tosa.gather
// U55: tosa.table
!bytes = tensor<1x3x1xi8>
func.func @a_small_constant_table(%i: tensor<1x4xi32>) -> tensor<1x4x1xi8> {
  %table = "npu.const"() {value = dense<[[[5], [-2], [9]]]> : !bytes} : () -> !bytes
  %y = "npu.gather"(%table, %i) : (!bytes, tensor<1x4xi32>) -> tensor<1x4x1xi8>
  return %y : tensor<1x4x1xi8>
}

// CHECK-LABEL: @constant_rows
// U85: tosa.gather
// U55: tosa.conv2d
!rows = tensor<1x3x8xi8>
func.func @constant_rows(%i: tensor<1x4xi32>) -> tensor<1x4x8xi8> {
  %table = "npu.const"() {value = dense<5> : !rows} : () -> !rows
  %y = "npu.gather"(%table, %i) : (!rows, tensor<1x4xi32>) -> tensor<1x4x8xi8>
  return %y : tensor<1x4x8xi8>
}

// CHECK-LABEL: @computed_rows
// U85: tosa.gather
// U55: tosa.reduce_sum
func.func @computed_rows(%table: !rows, %i: tensor<1x4xi32>) -> tensor<1x4x8xi8> {
  %y = "npu.gather"(%table, %i) : (!rows, tensor<1x4xi32>) -> tensor<1x4x8xi8>
  return %y : tensor<1x4x8xi8>
}

// CHECK-LABEL: @a_large_table
// U85: tosa.gather
// U55-NEXT: "npu.gather"{{.*}}cpu = "ethos-u55-128 has no GATHER
func.func @a_large_table(%table: tensor<1x4096x8xi8>, %i: tensor<1x4xi32>) -> tensor<1x4x8xi8> {
  %y = "npu.gather"(%table, %i) : (tensor<1x4096x8xi8>, tensor<1x4xi32>) -> tensor<1x4x8xi8>
  return %y : tensor<1x4x8xi8>
}
