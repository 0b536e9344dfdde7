// Each of four numbers to a power that is known only at run time.
!four = tensor<4xf32>
func.func @main(%numbers: !four, %powers: !four) -> !four {
  %raised = math.powf %numbers, %powers : !four
  return %raised : !four
}
