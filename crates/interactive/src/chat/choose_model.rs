//! The dialogs in which the user chooses a provider, a model and a key.

use proofmark_app::atomic_write::save;
use proofmark_app::display::text;
use proofmark_app::flags::ModelFlags;
use proofmark_app::paths::config_folder;
use proofmark_app::settings::config::Config;
use proofmark_app::settings::keys;
use proofmark_app::{Result, input};
use proofmark_model::{self as model, Client, ProviderPreset};

use crate::session::Frontend;
use crate::tui::Screen;

pub fn is_needed(flags: &ModelFlags, config: &Config) -> bool {
    matches!(
        Client::new(&flags.model_settings(config, None), &keys::variable),
        Err(model::Error::NoModel)
    )
}

/// Asks for a model and saves it in the user's config. Returns `None` if the user cancels.
pub fn first_start(screen: &Screen, config: &Config) -> Result<Option<ModelFlags>> {
    screen.say("Welcome to Proofmark. It needs a model, and none is set up yet.");
    let Some(chosen) = ask_for_model(screen, config)? else { return Ok(None) };
    let path = config_folder()?.join("config.toml");
    let base_url = chosen.base_url.clone().filter(|_| config.base_url.is_none());
    let line = |(key, value): (_, Option<String>)| {
        Some(format!("{key} = {}\n", toml::Value::from(value?)))
    };
    let added: String = [("model", chosen.model.clone()), ("base_url", base_url)]
        .into_iter()
        .filter_map(line)
        .collect();
    // The new keys go first, because in TOML top-level keys must come before any table.
    let written = input::optional_file(&path)?;
    let written = written.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&written);
    save(&path, [added.as_bytes(), written].concat())?;
    screen.say(&format!("The choice is saved in {}", text::path(&path)));
    Ok(Some(chosen))
}

/// Asks for a model until the answers give a valid client. Returns `None` if the user cancels.
pub fn ask_for_model(screen: &Screen, config: &Config) -> Result<Option<ModelFlags>> {
    let presets: Vec<_> = model::presets().collect();
    loop {
        let choices = presets.iter().map(describe).collect();
        let Some(preset) = screen.choose("Which provider?", choices).map(|it| &presets[it]) else {
            return Ok(None);
        };
        let Some(chosen) = ask_for_name(preset, screen) else { return Ok(None) };
        if let Some((variable, source)) = preset.key
            && config.providers.get(preset.name).is_none_or(|it| it.key_command.is_none())
            && !std::env::var(variable).is_ok_and(|key| !key.is_empty())
            && !ask_for_key(variable, source, screen)?
        {
            return Ok(None);
        }
        match chosen.client(config, None) {
            Ok(_) => return Ok(Some(chosen)),
            Err(error) => screen.show_error(&error),
        }
    }
}

fn describe(preset: &ProviderPreset) -> String {
    let remark = match preset.key {
        Some((variable, _)) if keys::variable(variable).is_some() => "you have a key",
        _ if preset.is_cloud => "needs your account's variables",
        Some(_) => "needs a key",
        None if preset.name == "local" => "any chat-completions server",
        None => "on your own machine",
    };
    format!("{:<11} {remark}", preset.name)
}

fn ask_for_name(preset: &ProviderPreset, screen: &Screen) -> Option<ModelFlags> {
    let base_url = match preset.key.is_none() && !preset.is_cloud {
        true => Some(screen.ask_text("The server's address", preset.base_url)?),
        false => None,
    };
    let name = screen.ask_text("The model's name", preset.default_model.unwrap_or_default())?;
    Some(ModelFlags::for_model(Some(format!("{}/{name}", preset.name)), base_url, None))
}

/// Asks for an API key and saves it. Returns `false` if the user cancels.
fn ask_for_key(variable: &str, source: &str, screen: &Screen) -> Result<bool> {
    let otherwise = match keys::variable(variable) {
        Some(_) => "Enter alone keeps the saved one.".into(),
        None => format!("To save none, press Esc and set {variable} instead."),
    };
    let Some(key) = screen.secret(&format!("Paste a key from {source}\n{otherwise}")) else {
        return Ok(false);
    };
    if !key.is_empty() {
        let path = keys::save(variable, &key)?;
        screen.say(&format!("The key is saved, for your eyes only, in {}", text::path(&path)));
    }
    Ok(true)
}
