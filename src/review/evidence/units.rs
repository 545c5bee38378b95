//! Units of measure, by their symbols and their English names. The model is asked about any other name.

use crate::text::lexicon::{singular, split_words};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::review) enum Dimension {
    Time,
    Length,
    Mass,
    Volume,
    Data,
    Power,
    Temperature,
    /// A currency and its hundredths. No rate between two currencies is ever assumed.
    Money,
    Share,
}

#[derive(Debug, PartialEq)]
pub(in crate::review) struct Unit {
    pub(in crate::review) dimension: Dimension,
    /// A value in the dimension's base unit is `value * factor + offset`.
    factor: f64,
    offset: f64,
    /// A name with a capital is compared with case, since `mW` is not `MW`.
    names: &'static [&'static str],
}

const fn unit(dimension: Dimension, factor: f64, names: &'static [&'static str]) -> Unit {
    Unit { dimension, factor, offset: 0.0, names }
}

/// A megabyte has two entries, since tools disagree on its size.
static UNITS: [Unit; 34] = {
    use Dimension::{Data, Length, Mass, Money, Power, Share, Temperature, Time, Volume};
    const KIB: f64 = 1024.0;
    [
        unit(Time, 0.001, &["ms", "millisecond"]),
        unit(Time, 1.0, &["s", "sec", "second"]),
        unit(Time, 60.0, &["m", "min", "minute"]),
        unit(Time, 3600.0, &["h", "hour"]),
        unit(Time, 86_400.0, &["d", "day"]),
        unit(Time, 604_800.0, &["week"]),
        unit(Length, 0.001, &["mm", "millimeter", "millimetre"]),
        unit(Length, 0.01, &["cm", "centimeter", "centimetre"]),
        unit(Length, 1.0, &["m", "meter", "metre"]),
        unit(Length, 1000.0, &["km", "kilometer", "kilometre"]),
        unit(Length, 0.0254, &["inch"]),
        unit(Length, 0.3048, &["ft", "foot", "feet"]),
        unit(Length, 1609.344, &["mile"]),
        unit(Mass, 0.001, &["mg", "milligram"]),
        unit(Mass, 1.0, &["g", "gram"]),
        unit(Mass, 1000.0, &["kg", "kilogram"]),
        unit(Mass, 453.592_37, &["lb", "lbs", "pound"]),
        unit(Volume, 0.001, &["ml", "milliliter", "millilitre"]),
        unit(Volume, 1.0, &["l", "liter", "litre"]),
        unit(Data, 1e6, &["mb", "megabyte"]),
        unit(Data, 1e9, &["gb", "gigabyte"]),
        unit(Data, 1e12, &["tb", "terabyte"]),
        unit(Data, KIB * KIB, &["mib", "mb", "megabyte"]),
        unit(Data, KIB * KIB * KIB, &["gib", "gb", "gigabyte"]),
        unit(Data, KIB * KIB * KIB * KIB, &["tib", "tb", "terabyte"]),
        unit(Power, 0.001, &["mW", "milliwatt"]),
        unit(Power, 1.0, &["w", "watt"]),
        unit(Power, 1e3, &["kw", "kilowatt"]),
        unit(Power, 1e6, &["MW", "megawatt"]),
        unit(Temperature, 1.0, &["c", "celsius"]),
        Unit { offset: -160.0 / 9.0, ..unit(Temperature, 5.0 / 9.0, &["f", "fahrenheit"]) },
        unit(Money, 0.01, &["cent"]),
        unit(Money, 1.0, &["$", "€", "£", "dollar", "euro", "usd", "eur", "gbp"]),
        unit(Share, 0.01, &["%", "percent", "percentage"]),
    ]
};

impl Unit {
    /// Every unit that `word` can stand for: `m` is a minute or a metre.
    pub(in crate::review) fn named(word: &str) -> impl Iterator<Item = &'static Self> {
        let lower = singular(&word.to_lowercase());
        UNITS.iter().filter(move |unit| unit.names.iter().any(|name| *name == word || *name == lower))
    }

    /// The first unit that prose names, as in "Seconds, up to one hour". A letter or "min" is more likely no unit.
    pub(in crate::review) fn first_in(text: &str) -> Vec<&'static Self> {
        let names = split_words(text).filter(|word| word.len() > 1 && !word.eq_ignore_ascii_case("min"));
        let mut units = names.chain(text.matches('%')).map(|word| Self::named(word).collect::<Vec<_>>());
        units.find(|units| !units.is_empty()).unwrap_or_default()
    }

    /// The units that measure the same thing, this one included.
    pub(in crate::review) fn kin(&self) -> impl Iterator<Item = &'static Self> {
        UNITS.iter().filter(|unit| unit.dimension == self.dimension)
    }

    /// `value` of this unit in `other`, if that measures the same thing.
    pub(in crate::review) fn convert(&self, value: f64, other: &Self) -> Option<f64> {
        (self.dimension == other.dimension).then(|| (value * self.factor + self.offset - other.offset) / other.factor)
    }

    /// Whether `value` of this unit is `other_value` of `other`. Between metric and imperial units, a value
    /// that was rounded to the nearest whole number also counts, if that changes it by little.
    pub(in crate::review) fn equals(&self, value: f64, other: &Self, other_value: f64) -> bool {
        let Some(exact) = self.convert(value, other) else { return false };
        let ratio = (self.factor / other.factor).max(other.factor / self.factor);
        let tolerance = match self.dimension {
            Dimension::Temperature if self != other => 0.5,
            Dimension::Length | Dimension::Mass if (ratio - ratio.round()).abs() > 1e-6 => {
                (exact.abs() * 0.02).min(0.5)
            }
            _ => exact.abs() * 1e-9,
        };
        (exact - other_value).abs() <= tolerance
    }
}
