from regress_action.cli import main

main()
