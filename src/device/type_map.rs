//! Lets the layers above keep state for each device, without the device knowing its type.

use std::any::Any;
use std::sync::OnceLock;

/// At most one value of each type. It is a list that only grows, so a lookup takes no lock.
#[derive(Default)]
pub struct TypeMap(OnceLock<(Box<dyn Any + Send + Sync>, Box<TypeMap>)>);

impl TypeMap {
    #[inline]
    pub fn get_or_default<T: Any + Default + Send + Sync>(&self) -> &T {
        let mut link = self;
        loop {
            let (value, rest) = link.0.get_or_init(|| (Box::new(T::default()), Box::default()));
            match value.downcast_ref() {
                Some(value) => return value,
                None => link = rest,
            }
        }
    }
}
