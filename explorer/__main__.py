from explorer.cli import program

program()
