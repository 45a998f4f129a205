// RUN: torch-ethos-opt %s --split-input-file --verify-diagnostics --insert-rescales | filecheck %s

// A RESCALE multiplies by multiplier / 2^shift. On Ethos-U55, the larger of two in front of ADD must be 2^19.

// The scales are as 3 to 2, so the common scale is 0.75 / 2^19 and the result is narrowed by half of that.
// CHECK-LABEL: @add_unequal_scales
// CHECK:      %[[A:.*]] = "npu.bitcast"(%arg0)
// CHECK-NEXT: %[[MA:.*]] = "tosa.const"{{.*}}dense<1073741824>
// CHECK-NEXT: %[[SA:.*]] = "tosa.const"{{.*}}dense<11>
// CHECK-NEXT: %[[ZA:.*]] = "tosa.const"{{.*}}dense<-3> : tensor<1xi8>
// CHECK-NEXT: %[[NA:.*]] = "tosa.const"{{.*}}dense<0> : tensor<1xi32>
// CHECK-NEXT: %[[WA:.*]] = tosa.rescale %[[A]], %[[MA]], %[[SA]], %[[ZA]], %[[NA]] {{.*}} -> tensor<1x8xi32>
// CHECK:      %[[B:.*]] = "npu.bitcast"(%arg1)
// CHECK-NEXT: %[[MB:.*]] = "tosa.const"{{.*}}dense<1431654400>
// CHECK-NEXT: %[[SB:.*]] = "tosa.const"{{.*}}dense<12>
// CHECK-NEXT: %[[ZB:.*]] = "tosa.const"{{.*}}dense<5> : tensor<1xi8>
// CHECK:      %[[WB:.*]] = tosa.rescale %[[B]], %[[MB]], %[[SB]], %[[ZB]], {{.*}} -> tensor<1x8xi32>
// CHECK-NEXT: %[[SUM:.*]] = "npu.add"(%[[WA]], %[[WB]]) {{.*}} -> tensor<1x8xi32>
// CHECK-NEXT: %[[M:.*]] = "tosa.const"{{.*}}dense<1610612736>
// CHECK-NEXT: %[[S:.*]] = "tosa.const"{{.*}}dense<51>
// CHECK-NEXT: %[[N:.*]] = "tosa.const"{{.*}}dense<0> : tensor<1xi32>
// CHECK-NEXT: %[[Z:.*]] = "tosa.const"{{.*}}dense<7> : tensor<1xi8>
// CHECK-NEXT: tosa.rescale %[[SUM]], %[[M]], %[[S]], %[[N]], %[[Z]] {{.*}} -> tensor<1x8xi8>
!a = tensor<1x8x!quant.uniform<i8:f32, 0.75:-3>>
!b = tensor<1x8x!quant.uniform<i8:f32, 0.5:5>>
!y = tensor<1x8x!quant.uniform<i8:f32, 2.0:7>>
func.func @add_unequal_scales(%a: !a, %b: !b) -> !y {
  %y = "npu.add"(%a, %b) : (!a, !b) -> !y
  return %y : !y
}

// -----

// Equal scales are widened by exactly 1. The usual 2^19 for both would not fuse.
// CHECK-LABEL: @add_equal_scales
// CHECK:      dense<1073741824>
// CHECK-NEXT: dense<30>
// CHECK:      %[[A:.*]] = tosa.rescale {{.*}} -> tensor<8xi32>
// CHECK:      dense<1073741824>
// CHECK-NEXT: dense<30>
// CHECK:      %[[B:.*]] = tosa.rescale {{.*}} -> tensor<8xi32>
// CHECK:      "npu.add"(%[[A]], %[[B]])
!q = tensor<8x!quant.uniform<i8:f32, 0.1:4>>
func.func @add_equal_scales(%a: !q, %b: !q) -> !q {
  %y = "npu.add"(%a, %b) : (!q, !q) -> !q
  return %y : !q
}

// -----

// CHECK-LABEL: @sub_int16_broadcast
// CHECK: %[[A:.*]] = tosa.rescale {{.*}} : (tensor<4x8xi16>, {{.*}} -> tensor<4x8xi32>
// CHECK: %[[B:.*]] = tosa.rescale {{.*}} : (tensor<1x8xi16>, {{.*}} -> tensor<1x8xi32>
// CHECK: %[[D:.*]] = "npu.sub"(%[[A]], %[[B]])
// CHECK: tosa.rescale %[[D]], {{.*}} -> tensor<4x8xi16>
!a = tensor<4x8x!quant.uniform<i16:f32, 0.001>>
!b = tensor<1x8x!quant.uniform<i16:f32, 0.003>>
func.func @sub_int16_broadcast(%a: !a, %b: !b) -> !a {
  %y = "npu.sub"(%a, %b) : (!a, !b) -> !a
  return %y : !a
}

// -----

// CHECK-LABEL: @maximum_and_minimum
// CHECK: %[[MAX:.*]] = "npu.maximum"{{.*}} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
// CHECK: tosa.rescale %[[MAX]], {{.*}} -> tensor<8xi8>
// CHECK: %[[MIN:.*]] = "npu.minimum"{{.*}} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
// CHECK: tosa.rescale %[[MIN]], {{.*}} -> tensor<8xi8>
!a = tensor<8x!quant.uniform<i8:f32, 0.1:4>>
!b = tensor<8x!quant.uniform<i8:f32, 0.3>>
func.func @maximum_and_minimum(%a: !a, %b: !b) -> (!b, !b) {
  %0 = "npu.maximum"(%a, %b) : (!a, !b) -> !b
  %1 = "npu.minimum"(%a, %b) : (!a, !b) -> !b
  return %0, %1 : !b, !b
}

// -----

// CHECK-LABEL: @a_comparison_is_not_narrowed
// CHECK:      %[[Y:.*]] = "npu.compare"{{.*}}"gt"{{.*}} : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
// CHECK-NEXT: return %[[Y]]
!a = tensor<8x!quant.uniform<i8:f32, 0.1:4>>
!b = tensor<8x!quant.uniform<i8:f32, 0.3>>
func.func @a_comparison_is_not_narrowed(%a: !a, %b: !b) -> tensor<8xi1> {
  %y = "npu.compare"(%a, %b) {kind = "gt"} : (!a, !b) -> tensor<8xi1>
  return %y : tensor<8xi1>
}

// -----

// MUL fuses input rescales of 1 only, so both scales go into the last one: 0.5 * 0.25 / 1.
// CHECK-LABEL: @mul
// CHECK:      dense<1073741824>
// CHECK-NEXT: dense<30>
// CHECK:      dense<1073741824>
// CHECK-NEXT: dense<30>
// CHECK:      %[[P:.*]] = "npu.mul"{{.*}} -> tensor<8xi32>
// CHECK-NEXT: dense<1073741824>
// CHECK-NEXT: dense<33>
// CHECK:      tosa.rescale %[[P]], {{.*}} -> tensor<8xi8>
!a = tensor<8x!quant.uniform<i8:f32, 0.5:4>>
!b = tensor<8x!quant.uniform<i8:f32, 0.25>>
!y = tensor<8x!quant.uniform<i8:f32, 1.0>>
func.func @mul(%a: !a, %b: !b) -> !y {
  %y = "npu.mul"(%a, %b) : (!a, !b) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_factor_that_only_changes_the_scale
// CHECK-NOT: {{rescale|mul}}
// CHECK:     return
!x = tensor<8x!quant.uniform<i8:f32, 0.5:4>>
!c = tensor<1x!quant.uniform<i8:f32, 1.0>>
!y = tensor<8x!quant.uniform<i8:f32, 1.5:4>>
func.func @a_factor_that_only_changes_the_scale(%x: !x) -> !y {
  %c = "npu.const"() {value = dense<3> : tensor<1xi8>} : () -> !c
  %y = "npu.mul"(%x, %c) : (!x, !c) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @abs
// CHECK: dense<9> : tensor<1xi8>
// CHECK: %[[X:.*]] = tosa.rescale {{.*}} -> tensor<8xi32>
// CHECK: %[[Y:.*]] = "npu.abs"(%[[X]])
// CHECK: dense<-128> : tensor<1xi8>
// CHECK: tosa.rescale %[[Y]], {{.*}} -> tensor<8xi8>
!x = tensor<8x!quant.uniform<i8:f32, 0.5:9>>
!y = tensor<8x!quant.uniform<i8:f32, 0.25:-128>>
func.func @abs(%x: !x) -> !y {
  %y = "npu.abs"(%x) : (!x) -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @a_mean_is_a_sum_narrowed_by_its_count
// CHECK:      %[[SUM:.*]] = "npu.reduce"{{.*}}"sum"{{.*}} -> tensor<2x1xi32>
// CHECK-NEXT: dense<1073741824>
// CHECK-NEXT: dense<33>
// CHECK:      tosa.rescale %[[SUM]], {{.*}} -> tensor<2x1xi8>
!q = !quant.uniform<i8:f32, 0.5>
func.func @a_mean_is_a_sum_narrowed_by_its_count(%x: tensor<2x8x!q>) -> tensor<2x1x!q> {
  %y = "npu.reduce"(%x) {axis = 1, kind = "mean"} : (tensor<2x8x!q>) -> tensor<2x1x!q>
  return %y : tensor<2x1x!q>
}

// -----

// CHECK-LABEL: @plain_numbers_have_no_scale
// CHECK-NEXT: "npu.add"(%arg0, %arg0)
// CHECK-NEXT: "npu.mul"(%arg1, %arg1)
// CHECK-NEXT: return
func.func @plain_numbers_have_no_scale(%i: tensor<8xi32>, %f: tensor<8xf32>) -> (tensor<8xi32>, tensor<8xf32>) {
  %0 = "npu.add"(%i, %i) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  %1 = "npu.mul"(%f, %f) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %0, %1 : tensor<8xi32>, tensor<8xf32>
}

// -----

// CHECK-LABEL: @a_sum_that_could_overflow
// CHECK-NEXT: "npu.reduce"(%arg0) {{.*}}cpu =
// CHECK-NEXT: return
!q = !quant.uniform<i16:f32, 0.5>
func.func @a_sum_that_could_overflow(%x: tensor<65537x!q>) -> tensor<1x!q> {
  // expected-remark @below {{stays on the CPU: the NPU sums at most 65536 entries}}
  %y = "npu.reduce"(%x) {axis = 0, kind = "sum"} : (tensor<65537x!q>) -> tensor<1x!q>
  return %y : tensor<1x!q>
}
