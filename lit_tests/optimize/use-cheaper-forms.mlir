// RUN: torch-ethos-opt %s --target ethos-u55-128 --use-cheaper-forms | filecheck %s

// CHECK-LABEL: @a_stride_folds_into_channels
// CHECK: "npu.conv"{{.*}}tensor<32x7x4x6xf32>
func.func @a_stride_folds_into_channels(%x: tensor<1x21x22x3xf32>) -> tensor<1x8x8x32xf32> {
  %w = "npu.const"() {value = dense<1.0> : tensor<32x7x7x3xf32>} : () -> tensor<32x7x7x3xf32>
  %b = "npu.const"() {value = dense<0.0> : tensor<32xf32>} : () -> tensor<32xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 2, 2>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x21x22x3xf32>, tensor<32x7x7x3xf32>, tensor<32xf32>) -> tensor<1x8x8x32xf32>
  return %y : tensor<1x8x8x32xf32>
}

// CHECK-LABEL: @a_dilation_becomes_rows
// CHECK: "npu.conv"{{.*}}tensor<2x8x5x5xf32>, tensor<7x3x1x5xf32>
func.func @a_dilation_becomes_rows(%x: tensor<2x1x37x5xf32>) -> tensor<2x1x27x7xf32> {
  %w = "npu.const"() {value = dense<1.0> : tensor<7x1x3x5xf32>} : () -> tensor<7x1x3x5xf32>
  %b = "npu.const"() {value = dense<0.0> : tensor<7xf32>} : () -> tensor<7xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 5>,
    groups = 1} : (tensor<2x1x37x5xf32>, tensor<7x1x3x5xf32>, tensor<7xf32>) -> tensor<2x1x27x7xf32>
  return %y : tensor<2x1x27x7xf32>
}

// CHECK-LABEL: @an_average_takes_two_steps
// CHECK: "npu.conv"{{.*}}tensor<5x11x1x1xf32>
// CHECK: "npu.conv"{{.*}}tensor<5x1x13x1xf32>
func.func @an_average_takes_two_steps(%x: tensor<1x13x11x5xf32>) -> tensor<1x1x1x5xf32> {
  %w = "npu.const"() {value = dense<0.5> : tensor<5x13x11x1xf32>} : () -> tensor<5x13x11x1xf32>
  %b = "npu.const"() {value = dense<0.0> : tensor<5xf32>} : () -> tensor<5xf32>
  %y = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 5} : (tensor<1x13x11x5xf32>, tensor<5x13x11x1xf32>, tensor<5xf32>) -> tensor<1x1x1x5xf32>
  return %y : tensor<1x1x1x5xf32>
}

// CHECK-LABEL: @a_skip_connection_is_not_copied
// CHECK-NOT: npux.concat
// CHECK: "npu.conv"(%arg0
// CHECK: "npu.conv"(%arg1
// CHECK: "npu.add"
func.func @a_skip_connection_is_not_copied(%a: tensor<1x64x64x8xf32>, %b: tensor<1x64x64x16xf32>) -> tensor<1x64x64x4xf32> {
  %w = "npu.const"() {value = dense<1.0> : tensor<4x1x1x24xf32>} : () -> tensor<4x1x1x24xf32>
  %c = "npu.const"() {value = dense<1.0> : tensor<4xf32>} : () -> tensor<4xf32>
  %x = "npux.concat"(%a, %b) {axis = 3} : (tensor<1x64x64x8xf32>, tensor<1x64x64x16xf32>) -> tensor<1x64x64x24xf32>
  %y = "npu.conv"(%x, %w, %c) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x64x64x24xf32>, tensor<4x1x1x24xf32>, tensor<4xf32>) -> tensor<1x64x64x4xf32>
  return %y : tensor<1x64x64x4xf32>
}

// CHECK-LABEL: @a_wide_block_runs_in_parts
// CHECK-COUNT-4: "npu.clamp"{{.*}} -> tensor<1x1x256x64xf32>
func.func @a_wide_block_runs_in_parts(%x: tensor<1x1x256x16xf32>) -> tensor<1x1x256x16xf32> {
  %w = "npu.const"() {value = dense<1.0> : tensor<256x1x1x16xf32>} : () -> tensor<256x1x1x16xf32>
  %b = "npu.const"() {value = dense<1.0> : tensor<256xf32>} : () -> tensor<256xf32>
  %v = "npu.const"() {value = dense<1.0> : tensor<16x1x1x256xf32>} : () -> tensor<16x1x1x256xf32>
  %c = "npu.const"() {value = dense<1.0> : tensor<16xf32>} : () -> tensor<16xf32>
  %up = "npu.conv"(%x, %w, %b) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x1x256x16xf32>, tensor<256x1x1x16xf32>, tensor<256xf32>) -> tensor<1x1x256x256xf32>
  %h = "npu.clamp"(%up) {low = 0.0, high = 6.0} : (tensor<1x1x256x256xf32>) -> tensor<1x1x256x256xf32>
  %y = "npu.conv"(%h, %v, %c) {stride = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, dilation = array<i64: 1, 1>,
    groups = 1} : (tensor<1x1x256x256xf32>, tensor<16x1x1x256xf32>, tensor<16xf32>) -> tensor<1x1x256x16xf32>
  return %y : tensor<1x1x256x16xf32>
}
