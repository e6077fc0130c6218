import pytest

from tests.subscriber.bridge.board import Board
from tools.support import hostbuild


@pytest.fixture(scope="session")
def board_program():
    return hostbuild.build("serial_board")


@pytest.fixture
def board(board_program):
    board = Board(board_program)
    with board.process:
        yield board
    assert board.process.returncode == 0
