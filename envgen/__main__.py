from envgen.cli import main

main(prog_name="envgen")
