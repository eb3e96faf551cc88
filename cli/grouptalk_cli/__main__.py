from grouptalk_cli.main import main

main()
