// RUN: torch-ethos-opt %s --split-input-file --convert-to-npu | filecheck %s

// One layer projects all three steps. The first state is zero, so only two steps need the hidden weights.
// CHECK-LABEL: @a_gru_is_unrolled
// CHECK:         "npu.conv"{{.*}} -> tensor<1x1x3x12xf32>
// CHECK-COUNT-2: "npu.conv"{{.*}} -> tensor<1x1x1x12xf32>
// CHECK-NOT:     "npu.conv"
// CHECK:         "npux.concat"{{.*}} -> tensor<3x4xf32>
!x = !torch.vtensor<[3,1,4],f32>
!h = !torch.vtensor<[1,1,4],f32>
!w = !torch.vtensor<[12,4],f32>
func.func @a_gru_is_unrolled(%x: !x) -> (!x, !h) {
  %h = torch.vtensor.literal(dense<0.0> : tensor<1x1x4xf32>) : !h
  %w = torch.vtensor.literal(dense<0.5> : tensor<12x4xf32>) : !w
  %weights = torch.prim.ListConstruct %w, %w : (!w, !w) -> !torch.list<vtensor>
  %false = torch.constant.bool false
  %0 = torch.constant.float 0.0
  %1 = torch.constant.int 1
  %y:2 = torch.operator "torch.aten.gru.input"(%x, %h, %weights, %false, %1, %0, %false, %false, %false)
    : (!x, !h, !torch.list<vtensor>, !torch.bool, !torch.int, !torch.float, !torch.bool, !torch.bool, !torch.bool)
    -> (!x, !h)
  return %y#0, %y#1 : !x, !h
}
