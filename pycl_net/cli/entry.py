"""Where the installed commands start. Each imports only what it needs."""


def train() -> None:
    from pycl_net.cli.train import main

    main()


def predict() -> None:
    from pycl_net.cli.predict import main

    main()


def net() -> None:
    from pycl_net.cli.net import main

    main()
