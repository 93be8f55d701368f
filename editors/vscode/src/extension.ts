import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { findBinary } from "./binary";

const LANGUAGES = ["rust", "cuda-cpp", "cpp", "c"];

let client: LanguageClient | undefined;
/** Restarts take turns, so that two of them never leave two servers. */
let restarting = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("foxaudit", { log: true });
  const restart = () =>
    (restarting = restarting
      .then(() => start(log))
      .catch((error: unknown) => {
        log.error(String(error));
      }));
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("foxaudit.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("foxaudit") && restart()),
  );
  return restart();
}

export async function deactivate(): Promise<void> {
  const last = client;
  client = undefined;
  if (last?.isRunning()) {
    await last.dispose();
  }
}

async function start(outputChannel: vscode.LogOutputChannel): Promise<void> {
  await deactivate();
  const settings = vscode.workspace.getConfiguration("foxaudit");
  const named = settings.get("path", "");
  const folders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
  const command = await findBinary(named, folders);
  if (command === null) {
    void explainAbsence(named);
    return;
  }
  const server = { command, args: ["server", ...settings.get<string[]>("args", [])] };
  const documentSelector = LANGUAGES.map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("foxaudit", "foxaudit", server, { documentSelector, outputChannel });
  await client.start();
}

async function explainAbsence(named: string): Promise<void> {
  const problem = named ? `foxaudit.path is "${named}", which is no program.` : "The foxaudit binary was not found.";
  const remedy = 'Install its wheel with pipx, or run "cargo install --locked --path ." in its checkout.';
  const choice = await vscode.window.showWarningMessage(`${problem} ${remedy}`, "Set the Path", "Try Again");
  if (choice === "Set the Path") {
    await vscode.commands.executeCommand("workbench.action.openSettings", "foxaudit.path");
  } else if (choice === "Try Again") {
    await vscode.commands.executeCommand("foxaudit.restart");
  }
}
