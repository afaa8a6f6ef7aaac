from sslcore.cli import main

main(prog_name="sslcore")
