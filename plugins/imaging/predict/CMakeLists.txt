add_plugin_on_each_device(stage-predict imager predict.cpp sky_model.cpp)
