import signal
import sys


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during the imports would print a traceback.
    from regress_action.commands import cli

    if sys.argv[1:] == ["action"]:
        from regress_action.action import main as action

        cli.main(action.main)
    cli.main()


if __name__ == "__main__":
    main()
