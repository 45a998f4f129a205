// Every operator, through every pass, keeps the place in the user's model that it comes from.
// RUN: torch-ethos-opt %s --convert-to-npu --cse --choose-layout --fold-affine --fuse-maps --legalize --sink-reshapes \
// RUN:   --quantize --expand-composites --insert-rescales --lower-pad --lower-to-tosa --avoid-vela-faults --partition \
// RUN:   --verify-target --mlir-print-debuginfo --mlir-print-local-scope -o %t
// RUN: filecheck %s < %t
// RUN: filecheck %s --check-prefix=LOST < %t

// CHECK: func.func @delegate_0
// CHECK: tosa.add {{.*}} loc("block"("model.py":10:0))
// CHECK: tosa.table {{.*}} loc("block.act"("model.py":11:0))
// CHECK: tosa.pad {{.*}} loc("pad"("model.py":12:0))
// CHECK: tosa.reduce_max {{.*}} loc("head"("model.py":13:0))

// LOST-NOT: {{(npu|tosa)\..*loc\(unknown\)$}}
!x = !torch.vtensor<[2,8],f32>
!y = !torch.vtensor<[2,10],f32>
func.func @main(%a: !x, %b: !x) -> !y {
  %one = torch.constant.int 1
  %false = torch.constant.bool false
  %amounts = torch.prim.ListConstruct %one, %one : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.add.Tensor %a, %b, %one : !x, !x, !torch.int -> !x loc("block"("model.py":10:0))
  %1 = torch.aten.tanh %0 : !x -> !x loc("block.act"("model.py":11:0))
  %2 = torch.aten.constant_pad_nd %1, %amounts, %one : !x, !torch.list<int>, !torch.int -> !y loc("pad"("model.py":12:0))
  %y = torch.aten._softmax %2, %one, %false : !y, !torch.int, !torch.bool -> !y loc("head"("model.py":13:0))
  return %y : !y
}
