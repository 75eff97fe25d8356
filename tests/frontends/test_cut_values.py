"""What the command line says of values that have made way for newer ones."""

from command_line import opened_shell


def test_show_rerun_and_undo_pass_off_no_part_as_the_whole(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    monkeypatch.setenv("THREADFRAME_MAX_VARIABLES_MB", "1")
    noise = "pd.DataFrame({{'값': np.random.default_rng({}).random(90_000) * len(stock)}})".format
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        shell.script(f"old = {noise(1)}", "네.")
        shell.script(f"df = {noise(2)}", "네.")
        shell.script(f"df = {noise(3)}", "네.")
        shell.chat(["하나", "둘", "셋"], shell.stock, "--thread", "t")

        shown = shell.chat(["/show result_1"], "--thread", "t")
        assert "only the first 1,000 of 90,000 rows" in shown.out
        assert "old is no longer kept" in shell.chat(["/show old"], "--thread", "t", status=1).err
        assert [cell["status"] for cell in shell("rerun", "t", "--json").json] == ["same"] * 3
        shell.stock.write_text("code\n007\n")
        assert [cell["status"] for cell in shell("rerun", "t", "--json").json] == ["changed"] * 3
        assert "df is no longer kept" in shell("undo", "t").err

        monkeypatch.setenv("LANGUAGE", "ko")
        shown = shell.chat(["/show result_1"], "--thread", "t")
        assert "result_1 결과는 처음 1,000행만 보관되어 있습니다." in shown.out
