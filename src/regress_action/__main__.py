import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during the imports would print a traceback.
    from regress_action import cli

    cli.main()


if __name__ == "__main__":
    main()
