from tests.command.harness import seguard as seguard
