// Our passes and MLIR's own run in the order given, as flags, as a pipeline, or as both.
// RUN: torch-ethos-opt --lower-pad -cse < %s | filecheck %s
// RUN: torch-ethos-opt %s --pass-pipeline='builtin.module(lower-pad, func.func(cse, canonicalize{top-down=true}))' \
// RUN:   | filecheck %s
// CHECK:      %[[Y:.*]] = tosa.pad
// CHECK-NEXT: return %[[Y]], %[[Y]]

// RUN: torch-ethos-opt %s --cse --pass-pipeline lower-pad --mlir-print-ir-after-all --mlir-timing -o %t 2>&1 \
// RUN:   | filecheck %s --check-prefix=LOG
// RUN: filecheck %s < %t
// LOG: IR Dump After CSE
// LOG: npu.pad
// LOG: IR Dump After LowerPad
// LOG: tosa.pad
// LOG: Execution time report
// LOG: LowerPad

// RUN: not torch-ethos-opt %s --lower-pads 2>&1 | filecheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: 'lower-pads' is no pass
// RUN: not torch-ethos-opt %s --pass-pipeline='quantize{bits=4}' 2>&1 | filecheck %s --check-prefix=OPTION
// OPTION: no option 'bits'; its options are: samples
// RUN: not torch-ethos-opt %s --pass-pipeline='builtin.module(cse' 2>&1 | filecheck %s --check-prefix=BRACKET
// BRACKET: lacks a closing ')'

func.func @twice(%x: tensor<4xi32>) -> (tensor<6xi32>, tensor<6xi32>) {
  %0 = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 0.0} : (tensor<4xi32>) -> tensor<6xi32>
  %1 = "npu.pad"(%x) {before = array<i64: 1>, after = array<i64: 1>, value = 0.0} : (tensor<4xi32>) -> tensor<6xi32>
  return %0, %1 : tensor<6xi32>, tensor<6xi32>
}
