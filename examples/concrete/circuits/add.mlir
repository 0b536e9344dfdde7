func.func @main(%x: !FHE.eint<7>, %y: i8) -> !FHE.eint<7> {
  %sum = "FHE.add_eint_int"(%x, %y) : (!FHE.eint<7>, i8) -> !FHE.eint<7>
  return %sum : !FHE.eint<7>
}
