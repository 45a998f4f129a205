// RUN: torch-ethos-opt %s --split-input-file --convert-to-npu | filecheck %s

// CHECK-LABEL: @nearest_repeats_pixels
// CHECK:     "npu.upsample"(%{{.*}}) {factor = 2
// CHECK-NOT: "npu.conv"
!x = !torch.vtensor<[1,3,4,4],f32>
!y = !torch.vtensor<[1,3,8,8],f32>
func.func @nearest_repeats_pixels(%x: !x) -> !y {
  %none = torch.constant.none
  %8 = torch.constant.int 8
  %size = torch.prim.ListConstruct %8, %8 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.upsample_nearest2d.vec %x, %size, %none
    : !x, !torch.list<int>, !torch.none -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @bilinear_doubling_is_one_operator
// CHECK: "npu.interpolate"(%{{.*}}) {factor = 2{{.*}} -> tensor<1x8x8x3xf32>
// CHECK-NOT: "npu.conv"
!x = !torch.vtensor<[1,3,4,4],f32>
!y = !torch.vtensor<[1,3,8,8],f32>
func.func @bilinear_doubling_is_one_operator(%x: !x) -> !y {
  %none = torch.constant.none
  %corners = torch.constant.bool false
  %8 = torch.constant.int 8
  %size = torch.prim.ListConstruct %8, %8 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.upsample_bilinear2d.vec %x, %size, %corners, %none
    : !x, !torch.list<int>, !torch.bool, !torch.none -> !y
  return %y : !y
}

// -----

// CHECK-LABEL: @aligned_corners_take_a_matrix_for_each_axis
// CHECK-NOT:     "npu.upsample"
// CHECK-COUNT-2: "npu.conv"{{.*}}tensor<8x1x1x4xf32>
!x = !torch.vtensor<[1,3,4,4],f32>
!y = !torch.vtensor<[1,3,8,8],f32>
func.func @aligned_corners_take_a_matrix_for_each_axis(%x: !x) -> !y {
  %none = torch.constant.none
  %corners = torch.constant.bool true
  %8 = torch.constant.int 8
  %size = torch.prim.ListConstruct %8, %8 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.upsample_bilinear2d.vec %x, %size, %corners, %none
    : !x, !torch.list<int>, !torch.bool, !torch.none -> !y
  return %y : !y
}
