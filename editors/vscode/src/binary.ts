import { homedir } from "node:os";
import path from "node:path";
import which from "which";

/** The binary that the setting names, or else the first in the usual places. `folders` are the workspace's. */
export async function findBinary(setting: string, folders: string[]): Promise<string | null> {
  const environments = folders.map((folder) => path.join(folder, ".venv", process.platform === "win32" ? "Scripts" : "bin"));
  // An editor that is started from the desktop often lacks the shell's PATH.
  const installs = [".cargo", ".local"].map((folder) => path.join(homedir(), folder, "bin"));
  const places = [...environments, process.env.PATH ?? "", ...installs].join(path.delimiter);
  const named = setting.replace(/^~(?=[/\\])/, homedir());
  const command = /[/\\]/.test(named) ? path.resolve(folders[0] ?? "", named) : named || "foxaudit";
  return which(command, { nothrow: true, path: places });
}
